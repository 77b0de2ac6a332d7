"""mpif.h, and the modules mpi and mpi_f08."""
import re

import fortran_callbacks
from fortran_arguments import (ANY_TYPE, HANDLE_TYPES, INTEGERS, POINTER, STATUS, Argument,
                               arguments, forms, has_ierror, is_in_fortran, is_mpi_1)
from fortran_names import CALLBACKS, interoperable_entry
from fortran_sections import choice_buffers, keeps_buffer, needs_descriptor
from headers import read_constants
from table import ROOT, Call

TEMPLATE = ROOT / "mpi/fortran/native/modules.f90.in"
RESULTS = INTEGERS | {"double": "real(8)"}
OWN_CONSTANTS = {"MPI_STATUS_SIZE": 8, "MPI_SOURCE": 1, "MPI_TAG": 2, "MPI_ERROR": 3,
                 "MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_OFFSET_KIND": 8,
                 "MPI_COUNT_KIND": 8,
                 # Removed by MPI 3.0. No call gives them, but old programs compare with them.
                 "MPI_COMBINER_HVECTOR_INTEGER": -106, "MPI_COMBINER_HINDEXED_INTEGER": -108,
                 "MPI_COMBINER_STRUCT_INTEGER": -110}
# Programs may pass arguments by these names.
STANDARD_NAMES = {"indx": "index", "assertion": "assert", "error": "err",
                  "keyval": "{owner}_keyval", "function": "{owner}_errhandler_fn",
                  "copy_fn": "{owner}_copy_attr_fn", "delete_fn": "{owner}_delete_attr_fn"}
SET_LATER = {("Comm_iagree", "flag"), ("Comm_ishrink", "newcomm"), ("Comm_iagree_failed", "failed")}


def constants() -> list[tuple[str, str, int]]:
    """Name, C type and value."""
    listed = [(name, "int", value) for name, value in OWN_CONSTANTS.items()]
    for types in read_constants().values():
        listed += [(name, c_type, value - name.startswith("MPI_MAX_"))  # No terminator.
                   for c_type, values in types.items() for name, value in values.items()
                   if (c_type in INTEGERS or c_type in HANDLE_TYPES)
                   and not name.startswith(("MPI_T_", "MPI_F_"))]
    return listed


def special_arguments(status: str, statuses: str, has_sections: bool) -> list[str]:
    lines = []
    for declaration in ("integer MPI_BOTTOM", "integer MPI_IN_PLACE",
                        "integer MPI_BUFFER_AUTOMATIC", "integer MPI_UNWEIGHTED(1)",
                        "integer MPI_WEIGHTS_EMPTY(1)", "integer MPI_ERRCODES_IGNORE(1)",
                        "character MPI_ARGV_NULL(1)", "character MPI_ARGVS_NULL(1,1)",
                        status, statuses):
        name = re.findall(r" MPI_(\w+)", declaration)[0]
        lines += [declaration, f"common /bulkhead_{name.lower()}/ MPI_{name}"]
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        lines += [f"logical {name}", f"parameter ({name}=.{str(has_sections).lower()}.)"]
    return lines


def old_declarations() -> list[str]:
    lines = []
    for name, c_type, value in constants():
        lines += [f"{INTEGERS.get(c_type, 'integer')} {name}", f"parameter ({name}={value})"]
    return lines + special_arguments(
        "integer MPI_STATUS_IGNORE(8)", "integer MPI_STATUSES_IGNORE(8,1)", False) + [
        f"external {name}" for names in CALLBACKS.values() for name in names
        if not name.endswith("_C")]


def modern_declarations() -> list[str]:
    lines = [f"type({c_type}), parameter :: {name} = {c_type}({value})" if c_type in HANDLE_TYPES
             else f"{INTEGERS[c_type]}, parameter :: {name} = {value}"
             for name, c_type, value in constants()]
    return lines + special_arguments(
        f"{STATUS} MPI_STATUS_IGNORE", f"{STATUS} MPI_STATUSES_IGNORE(1)",
        True) + fortran_callbacks.declarations()


def descriptor_interface(name: str) -> list[str]:
    """Of MPIX_Recovery_protect, with integer handles. INTENT(INOUT) rules out an expression."""
    return ["interface", f"subroutine {name}(comm,id,buf,count,datatype,ierror) bind(C)",
            "use, intrinsic :: iso_c_binding, only: c_int",
            "integer(c_int), intent(in) :: comm, id, count, datatype",
            "type(*), intent(inout), asynchronous :: buf(..)", "integer(c_int) :: ierror",
            "end subroutine", "end interface"]


def include_file(calls: list[Call], is_f2018: bool) -> str:
    """Valid in fixed and in free form, and unless `is_f2018` in Fortran 95."""
    # With 8-byte default integers this divides by zero, and the compiler shows the line.
    lines = ["integer MPIX_NEEDS_4_BYTE_INTEGERS",
             "parameter (MPIX_NEEDS_4_BYTE_INTEGERS=4/(8-kind(0))) ! or: use mpi",
             *old_declarations()]
    # No continuation line is valid in both forms and at every line length.
    short_names = {"comm": "c", "count": "n", "datatype": "t", "ierror": "e"}
    for name in (name for call in calls if is_f2018 and needs_descriptor(call)
                 for name in spellings(call)):
        lines += ["".join(short_names.get(part, part) for part in re.split(r"(\w+)", line))
                  for line in descriptor_interface(name)]
    for call in calls:
        if call.returns and is_in_fortran(call):
            for name in (f"MPI_{call.name}", f"PMPI_{call.name}"):
                lines += [f"{RESULTS[call.returns]} {name}", f"external {name}"]
    return "! Bulkhead's Fortran 77 interface.\n" + "".join(f"      {line}\n" for line in lines)


def old_dummy(item: Argument, name: str, with_pointer: bool) -> list[str]:
    if item.declared == ANY_TYPE or item.old_value:
        return [f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}", f"{ANY_TYPE} :: {name}(*)"]
    declared, shape = item.declared, item.shape
    if declared.startswith("procedure"):
        return [f"external :: {name}"]
    if declared == POINTER:
        declared = POINTER if with_pointer else INTEGERS["MPI_Aint"]
    elif declared == STATUS and name != "f08_status":
        declared, shape = "integer", "(8, *)" if shape else "(8)"
    elif declared.startswith("type(") and declared != STATUS:
        declared = "integer"
    return [f"{declared}{', intent(in)' * item.is_input} :: {name}{shape}"]


def modern_dummy(call: Call, item: Argument, name: str) -> list[str]:
    is_choice = item.declared == ANY_TYPE
    is_kept = is_choice and keeps_buffer(call) or (call.name, name) in SET_LATER
    # MPI_Get_address lets the library write to its argument later.
    is_input = item.is_input and call.name != "Get_address"
    intent = ", intent(in)" * is_input + ", intent(inout)" * (is_choice and needs_descriptor(call))
    return [f"{item.declared}{intent}{', asynchronous' * is_kept} :: "
            f"{name}{'(..)' if is_choice else item.shape}"]


def interface(call: Call, procedure: str, large: bool, modern: bool) -> list[str]:
    items = arguments(call, large)
    renamed = {} if is_mpi_1(call) else STANDARD_NAMES
    names = [renamed.get(item.name, item.name).format(owner=call.name.split("_")[0].lower())
             for item in items]
    lines = [line for item, name in zip(items, names) for line in (
        modern_dummy(call, item, name) if modern
        else old_dummy(item, name, procedure.endswith("_cptr")))]
    if has_ierror(call):
        names.append("ierror")
        lines.append(f"integer{', optional' * modern} :: ierror")
    lines += [f"{RESULTS[call.returns]} :: {procedure}"] if call.returns else []
    # Importing everything into each interface would take gfortran many times as long.
    if needed := sorted(set(re.findall(r"\((MPIX?_\w+)\)", " ".join(lines)))):
        lines.insert(0, f"import :: {', '.join(needed)}")
    if any(POINTER in line for line in lines):
        lines.insert(0, "use, intrinsic :: iso_c_binding, only: c_ptr")
    word = "function" if call.returns else "subroutine"
    head = f"{word} {procedure}({', '.join(names)})"
    if modern and keeps_buffer(call):
        head += f' bind(C, name="{interoperable_entry(procedure)}")'
    return [head, *lines, f"end {word}"]


def spellings(call: Call) -> list[str]:
    plain = call.forms()[0][0]
    return ["P" + plain, *call.aliases(plain)]


def old_interfaces(call: Call, name: str) -> list[str]:
    if name.endswith("_c"):
        return []
    if needs_descriptor(call):
        return descriptor_interface(name)
    if any(parameter.name == "baseptr" for parameter in call.parameters):
        return [f"interface {name}", *interface(call, name, False, False),
                *interface(call, name + "_cptr", False, False), "end interface"]
    return ["interface", *interface(call, name, False, False), "end interface"]


def modern_interfaces(call: Call, name: str) -> list[str]:
    if is_mpi_1(call):
        return []
    # A generic name cannot choose by a callback's interface.
    stands_alone = call.name in ("Op_create_c", "Register_datarep_c")
    suffix = "_f08ts" if choice_buffers(call) else "_f08"
    return [f"interface {name if stands_alone else name.removesuffix('_c')}",
            *(line for _, large in forms(call)
              for line in interface(call, name + "_c" * large + suffix, large, True)),
            "end interface"]


def modules(all_calls: list[Call]) -> str:
    calls = list(filter(is_in_fortran, all_calls))
    named = [(call, name) for call in calls for name in spellings(call)]
    handles = sorted(HANDLE_TYPES)
    extensions = [name for name in (*(name for _, name in named), *(row[0] for row in constants()))
                  if "MPIX_" in name]
    parts = {
        "HANDLE_TYPES": [f"type, bind(C) :: {name}\ninteger(c_int) :: MPI_VAL\nend type"
                         for name in handles],
        "SAME": [f"module procedure same_{name}" for name in handles],
        "DIFFERENT": [f"module procedure different_{name}" for name in handles],
        "PRIVATE": [f"private :: same_{name}, different_{name}" for name in handles],
        "COMPARISONS": [
            f"elemental logical function {word}_{name}(a, b)\ntype({name}), intent(in) :: a, b\n"
            f"{word}_{name} = a%MPI_VAL {sign} b%MPI_VAL\nend function"
            for name in handles for word, sign in (("same", "=="), ("different", "/="))],
        "OLD": old_declarations() + [line for pair in named for line in old_interfaces(*pair)],
        "MODERN": modern_declarations() + [line for pair in named
                                           for line in modern_interfaces(*pair)],
        "OLD_EXTENSIONS": [f"use mpi, only: {', '.join(extensions)}"],
        "MODERN_EXTENSIONS": [f"use mpi_f08, only: {', '.join(extensions)}"],
    }
    return re.sub(r"@(\w+)@", lambda mark: "\n".join(parts[mark[1]]), TEMPLATE.read_text())
