"""What each parameter is in Fortran, and how it reaches the C function."""
import re
from dataclasses import dataclass

from kinds import HANDLES
from table import Call, Parameter

INTEGERS = {"int": "integer", "MPI_Aint": "integer(MPI_ADDRESS_KIND)",
            "MPI_Count": "integer(MPI_COUNT_KIND)", "MPI_Offset": "integer(MPI_OFFSET_KIND)"}
HANDLE_TYPES = {handle.c_type for handle in HANDLES.values()}
ANY_TYPE = "type(*)"
STATUS = "type(MPI_Status)"
STANDARD_NAMES = {"indx": "index", "assertion": "assert"}


@dataclass
class Argument:
    name: str
    declared: str  # In mpi_f08. The older forms have integers for handles and statuses.
    c_type: str
    value: str
    shape: str = ""
    local: str = ""
    may_fail: bool = False
    afterwards: str = ""


def is_in_fortran(call: Call) -> bool:
    return not re.search(r"^T_|_(toint|fromint)$|_[cf]\d*2[cf]\d*$|^Register_datarep|^Comm_spawn",
                         call.name)


def handle_argument(call: Call, parameter: Parameter, element: str, c_type: str) -> Argument:
    name, kind, family = parameter.name, parameter.kind_name, f"Handle<{element}>"
    result = Argument(name, f"type({element})", "int*", f"{name}_")
    use = "writes" if parameter.kind.makes_handle or kind.endswith("_out") else "updates"
    if c_type.endswith("]"):
        sending = name == "sendtypes"
        if parameter.arguments:
            length = "*" + parameter.arguments[0]
        elif "eighbor" in call.name:
            length = f"neighbor_count(comm, {str(sending).lower()})"
        else:
            length = "buffer_in(sendbuf) == MPI_IN_PLACE ? 0 : " * sending + "partner_count(comm)"
        result.shape, result.may_fail = "(*)", True
        result.local = f"Array<{family}> {name}_({name}, {length}, Use::{use});"
    elif call.name == "Comm_ishrink" and name == "newcomm":
        result.local = (f"MPI_Comm* {name}_ = late_handle({name});\n"
                        f"  if (!{name}_) return conversion_failed();")
    elif c_type.endswith("*"):
        result.local = f"Cell<{family}> {name}_({name}, Use::{use});"
    else:
        result.value = f"{family}::in(*{name})"
    if element == "MPI_Request" and re.match("Wait|Test|Request_get", call.name):
        result.afterwards = "settle_late_handles();"
    return result


def address_argument(call: Call, parameter: Parameter) -> Argument:
    name = parameter.name
    is_old = call.name.startswith(("Attr_", "Keyval_"))
    integer = "int" if is_old else "MPI_Aint"
    if name == "attribute_val" and "get" in call.name:
        keyval = call.parameters[1].name
        return Argument(name, INTEGERS[integer], f"{integer}*", f"&{name}_",
                        local=f"void* {name}_ = nullptr;",
                        afterwards=f"if (code == MPI_SUCCESS && *flag) *{name} = "
                        f"static_cast<{integer}>(attribute_out(*{keyval}, {name}_));")
    if name == "attribute_val" or name == "extra_state" and "keyval" in call.name.lower():
        return Argument(name, INTEGERS[integer], f"{integer}*", f"attribute_in(*{name})")
    if name == "buffer_addr":
        # Only mpi_f08 gives the address back; the older forms pass the buffer itself.
        return Argument(name, ANY_TYPE, "void*", f"modern ? {name} : &{name}_",
                        local=f"void* {name}_ = nullptr;")
    return Argument(name, ANY_TYPE, "void*", f"buffer_in({name})")


def integer_argument(parameter: Parameter, element: str, c_type: str) -> Argument:
    name = parameter.name
    is_logical = parameter.kind_name.startswith("flag") or name in ("periods", "remain_dims")
    declared = "logical" if is_logical else INTEGERS[element]
    result = Argument(name, declared, f"{element}*", name, "(*)" * c_type.endswith("]"))
    if name == "ranges":
        result.shape, result.value = "(3, *)", "reinterpret_cast<int(*)[3]>(ranges)"
    elif name.endswith("weights"):
        result.value = f"weights_in({name})"
    elif name == "array_of_indices":
        result.value, result.may_fail = f"{name}_", True
        result.local = f"Array<Index> {name}_({name}, *incount, Use::writes);"
    elif name in ("indx", "index") and c_type == "int*":
        result.value, result.local = f"{name}_", f"Cell<Index> {name}_({name}, Use::writes);"
    elif name in ("buflen", "pset_len"):
        result.value, result.local = f"{name}_", f"StringRoom {name}_({name});"
    elif not c_type.endswith(("*", "]")):
        result.value = f"*{name}"
    return result


def argument(call: Call, parameter: Parameter, large: bool) -> Argument:
    name, c_type = parameter.name, parameter.c_type(large)
    element = re.sub(r"const |\*|\[.*", "", c_type)
    if element in HANDLE_TYPES:
        return handle_argument(call, parameter, element, c_type)
    if element == "void":
        return address_argument(call, parameter)
    if element == "MPI_Status":
        shape = "(*)" * (parameter.kind_name == "statuses_out")
        return Argument(name, STATUS, "void*", f"status_in({name})", shape)
    if element == "char" and c_type.startswith("const"):
        strip_front = str(not call.name.endswith(("set_name", "error_string"))).lower()
        return Argument(name, "character(*)", "char*", f"{name}_", may_fail=True,
                        local=f"const StringIn {name}_({name}, {name}_length, {strip_front});")
    if element == "char":
        return Argument(name, "character(*)", "char*", f"{name}_",
                        local=f"StringOut {name}_({name}, {name}_length);")
    if re.search("_function(_c)?$", element):
        adapter = f"callbacks::{element.removeprefix('MPI_')}"
        return Argument(name, "external", f"{adapter}::Original*", f"{name}_", may_fail=True,
                        local=f"const {adapter} {name}_({name});")
    return integer_argument(parameter, element, c_type)


def arguments(call: Call, large: bool) -> list[Argument]:
    return [argument(call, parameter, large) for parameter in call.parameters
            if parameter.kind.c_type and parameter.kind.body_type
            and parameter.name not in ("argc", "argv")]


def has_ierror(call: Call) -> bool:
    return not call.returns and call.name != "Pcontrol"


def forms(call: Call) -> list[tuple[str, bool]]:
    """Without a large form that Fortran could not tell from the plain one."""
    def types(large: bool) -> list[str]:
        return [re.sub(r"MPI_\w+_KIND", "8", item.declared) for item in arguments(call, large)]
    return [(form, large) for form, large in call.forms()
            if not large or types(True) != types(False)]
