"""mpif.h, and the modules mpi and mpi_f08."""
import re

from fortran_arguments import (ANY_TYPE, HANDLE_TYPES, INTEGERS, STANDARD_NAMES, STATUS, Argument,
                               arguments, forms, has_ierror, is_in_fortran)
from headers import read_constants
from table import ROOT, Call

TEMPLATE = ROOT / "mpi/fortran/modules.f90.in"
RESULTS = INTEGERS | {"double": "double precision"}
OWN_CONSTANTS = {"MPI_STATUS_SIZE": 8, "MPI_SOURCE": 1, "MPI_TAG": 2, "MPI_ERROR": 3,
                 "MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_OFFSET_KIND": 8,
                 "MPI_COUNT_KIND": 8}
CALLBACKS = [f"MPI_{kind}{name}_FN" for kind in ("", "COMM_", "TYPE_", "WIN_")
             for name in ("NULL_COPY", "NULL_DELETE", "DUP")]
SIZED_TYPES = [f"{name}({kind})" for name, kinds in (
    ("integer", (1, 2, 4, 8)), ("real", (4, 8)), ("complex", (4, 8)), ("logical", (4,)))
    for kind in kinds]


def constants() -> list[tuple[str, str, int]]:
    """Name, C type and value."""
    listed = [(name, "int", value) for name, value in OWN_CONSTANTS.items()]
    for types in read_constants().values():
        listed += [(name, c_type, value - name.startswith("MPI_MAX_"))  # No terminator.
                   for c_type, values in types.items() for name, value in values.items()
                   if (c_type in INTEGERS or c_type in HANDLE_TYPES)
                   and not name.startswith(("MPI_T_", "MPI_F_"))]
    return listed


def special_arguments(status: str, statuses: str) -> list[str]:
    lines = []
    for declaration in ("integer MPI_BOTTOM", "integer MPI_IN_PLACE",
                        "integer MPI_BUFFER_AUTOMATIC", "integer MPI_UNWEIGHTED(1)",
                        "integer MPI_WEIGHTS_EMPTY(1)", status, statuses):
        name = re.findall(r" MPI_(\w+)", declaration)[0]
        lines += [declaration, f"common /bulkhead_{name.lower()}/ MPI_{name}"]
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        lines += [f"logical {name}", f"parameter ({name}=.false.)"]
    return lines + [f"external {name}" for name in CALLBACKS]


def old_declarations() -> list[str]:
    lines = []
    for name, c_type, value in constants():
        lines += [f"{INTEGERS.get(c_type, 'integer')} {name}", f"parameter ({name}={value})"]
    return lines + special_arguments("integer MPI_STATUS_IGNORE(8)",
                                     "integer MPI_STATUSES_IGNORE(8,1)")


def modern_declarations() -> list[str]:
    lines = [f"type({c_type}), parameter :: {name} = {c_type}({value})" if c_type in HANDLE_TYPES
             else f"{INTEGERS[c_type]}, parameter :: {name} = {value}"
             for name, c_type, value in constants()]
    return lines + special_arguments(f"{STATUS} MPI_STATUS_IGNORE",
                                     f"{STATUS} MPI_STATUSES_IGNORE(1)")


def include_file(calls: list[Call]) -> str:
    """Valid in fixed and in free form."""
    lines = old_declarations()
    for call in calls:
        if call.returns and is_in_fortran(call):
            for name in (f"MPI_{call.name}", f"PMPI_{call.name}"):
                lines += [f"{RESULTS[call.returns]} {name}", f"external {name}"]
    return "! Bulkhead's Fortran 77 interface.\n" + "".join(f"      {line}\n" for line in lines)


def dummy(item: Argument, name: str, modern: bool) -> list[str]:
    if item.declared == ANY_TYPE:
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"{ANY_TYPE} :: {name}(*)"]
    if modern or not item.declared.startswith("type("):
        return [f"{item.declared} :: {name}{item.shape}"]
    if item.declared == STATUS:
        return [f"integer :: {name}(8{', *' * bool(item.shape)})"]
    return [f"integer :: {name}{item.shape}"]


def interface(call: Call, procedure: str, large: bool, modern: bool) -> list[str]:
    items = arguments(call, large)
    names = [STANDARD_NAMES.get(item.name, item.name) for item in items]
    lines = [line for item, name in zip(items, names) for line in dummy(item, name, modern)]
    if has_ierror(call):
        names.append("ierror")
        lines.append(f"integer{', optional' * modern} :: ierror")
    word = "function" if call.returns else "subroutine"
    lines += [f"{RESULTS[call.returns]} :: {procedure}"] if call.returns else []
    return [f"{word} {procedure}({', '.join(names)})", "import", *lines, f"end {word}"]


def interfaces(calls: list[Call], modern: bool) -> list[str]:
    lines = []
    for call in filter(is_in_fortran, calls):
        plain = call.forms()[0][0]
        for name in ("P" + plain, *call.aliases(plain)):
            if not modern:
                if not name.endswith("_c"):
                    lines += ["interface", *interface(call, name, False, False), "end interface"]
                continue
            generic = name if call.name == "Op_create_c" else name.removesuffix("_c")
            lines.append(f"interface {generic}")
            for _, large in forms(call):
                lines += interface(call, f"{name}{'_c' * large}_f08", large, True)
            lines.append("end interface")
    return lines


def modules(calls: list[Call]) -> str:
    handles = sorted(HANDLE_TYPES)
    sizes = [f"size_of_{index}" for index in range(len(SIZED_TYPES))]
    parts = {
        "HANDLE_TYPES": [f"type, bind(C) :: {name}\ninteger(c_int) :: MPI_VAL\nend type"
                         for name in handles],
        "SAME": [f"module procedure same_{name}" for name in handles],
        "DIFFERENT": [f"module procedure different_{name}" for name in handles],
        "COMPARISONS": [
            f"elemental logical function {word}_{name}(a, b)\ntype({name}), intent(in) :: a, b\n"
            f"{word}_{name} = a%MPI_VAL {sign} b%MPI_VAL\nend function"
            for name in handles for word, sign in (("same", "=="), ("different", "/="))],
        "SIZES": [f"module procedure {name}" for name in sizes],
        "SIZE_PROCEDURES": [
            f"subroutine {name}(x, size, ierror)\n{declared} :: x(..)\ninteger :: size\n"
            "integer, optional :: ierror\nsize = storage_size(x) / 8\n"
            "if (present(ierror)) ierror = 0\nend subroutine"
            for name, declared in zip(sizes, SIZED_TYPES)],
        "OLD": old_declarations() + interfaces(calls, False),
        "MODERN": modern_declarations() + interfaces(calls, True),
    }
    return re.sub(r"@(\w+)@", lambda mark: "\n".join(parts[mark[1]]), TEMPLATE.read_text())
