"""The interfaces of mpi_f08's callbacks."""
from fortran_names import CALLBACKS

OWNERS = {"Comm": "comm", "Type": "type", "Win": "win", "File": "file", "Session": "session"}
STATE = "integer(8) extra_state"
IERROR = "integer ierror"


def signatures() -> dict[str, list[str]]:
    """Each parameter is a type and a name."""
    listed = {
        "Grequest_query_function": [STATE, "type(MPI_Status) status", IERROR],
        "Grequest_free_function": [STATE, IERROR],
        "Grequest_cancel_function": [STATE, "logical complete", IERROR],
        "Datarep_extent_function": ["type(MPI_Datatype) datatype", "integer(8) extent", STATE,
                                    IERROR],
    }
    for ending, length in (("", "integer"), ("_c", "integer(8)")):
        listed["User_function" + ending] = [
            "type(c_ptr),value invec", "type(c_ptr),value inoutvec", f"{length} len",
            "type(MPI_Datatype) datatype"]
        listed["Datarep_conversion_function" + ending] = [
            "type(c_ptr),value userbuf", "type(MPI_Datatype) datatype", f"{length} count",
            "type(c_ptr),value filebuf", "integer(8) position", STATE, IERROR]
    for kind, word in OWNERS.items():
        handle = f"type(MPI_{'Datatype' if kind == 'Type' else kind})"
        if kind != "Type":
            listed[f"{kind}_errhandler_function"] = [f"{handle} {word}", "integer error_code"]
        if kind in ("Comm", "Type", "Win"):
            key = f"integer {word}_keyval"
            listed[f"{kind}_copy_attr_function"] = [
                f"{handle} old{word}", key, STATE, "integer(8) attribute_val_in",
                "integer(8) attribute_val_out", "logical flag", IERROR]
            listed[f"{kind}_delete_attr_function"] = [
                f"{handle} {'datatype' if kind == 'Type' else word}", key,
                "integer(8) attribute_val", STATE, IERROR]
    return {"MPI_" + name: parameters for name, parameters in listed.items()} | {
        "MPIX_Recovery_function": [],
        "MPIX_Recovery_memory_function": [
            "integer id", "logical resizes", "integer(8) count", "type(c_ptr) buf"]}


def interface_of(callback: str) -> str:
    """Nothing for those of MPI 1."""
    if "CONVERSION" in callback:
        return "MPI_Datarep_conversion_function" + "_c" * callback.endswith("_C")
    kind = callback.split("_")[1].capitalize()
    action = "delete" if "DELETE" in callback else "copy"
    return f"MPI_{kind}_{action}_attr_function" if kind in OWNERS else ""


def declarations() -> list[str]:
    lines = ["abstract interface"]
    for name, parameters in signatures().items():
        pairs = [parameter.split() for parameter in parameters]
        lines += [f"subroutine {name}({', '.join(dummy for _, dummy in pairs)})",
                  "use, intrinsic :: iso_c_binding, only: c_ptr", "import",
                  *(f"{declared} :: {dummy}" for declared, dummy in pairs), "end subroutine"]
    return lines + ["end interface"] + [
        f"procedure({interface_of(name)}) :: {name}"
        for names in CALLBACKS.values() for name in names if interface_of(name)]
