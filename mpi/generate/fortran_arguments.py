"""What each parameter is in Fortran, and how it reaches the C function."""
import re
from dataclasses import dataclass

from kinds import HANDLES
from table import Call, Parameter

INTEGERS = {"int": "integer", "MPI_Aint": "integer(8)", "MPI_Count": "integer(8)",
            "MPI_Offset": "integer(8)"}
HANDLE_TYPES = {handle.c_type for handle in HANDLES.values()}
ANY_TYPE = "type(*)"
POINTER = "type(c_ptr)"
STATUS = "type(MPI_Status)"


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
    is_input: bool = False
    old_value: str = ""  # What the older forms pass in place of the program's argument.


def is_in_fortran(call: Call) -> bool:
    return not re.search(r"^T_|_(toint|fromint)$|_c2f\d*$|_f\d*2c$", call.name)


def is_mpi_1(call: Call) -> bool:
    """These have default integers for addresses and attribute values, and are not in mpi_f08."""
    return call.removed or call.name.startswith(("Attr_", "Keyval_"))


def converted(name: str, declared: str, c_type: str, converter: str, *arguments: str) -> Argument:
    """Passed as an object that lives for the call."""
    return Argument(name, declared, c_type, f"{name}_",
                    local=f"{converter} {name}_({', '.join(arguments)});",
                    may_fail=not converter.startswith(("Cell", "StringOut", "StringRoom")))


def array_length(call: Call, parameter: Parameter) -> str:
    if call.name == "Comm_spawn_multiple":
        return "is_root(comm, root) ? *count : 0"
    if parameter.arguments:
        return "*" + parameter.arguments[0]
    sending = parameter.name == "sendtypes"
    if "eighbor" in call.name:
        return f"neighbor_count(comm, {str(sending).lower()})"
    return "is_in_place(sendbuf) ? 0 : " * sending + "partner_count(comm)"


def family_argument(call: Call, parameter: Parameter, declared: str, family: str) -> Argument:
    """An INTEGER, or an array of them, that has another form in C."""
    name, c_type = parameter.name, parameter.c_type(False)
    writes = parameter.kind.makes_handle or parameter.kind_name.endswith("_out")
    use = "Use::writes" if writes else "Use::updates"
    if c_type.endswith("]") or name.startswith("array_of_"):
        result = converted(name, declared, "int*", f"Array<{family}>", name,
                           array_length(call, parameter), use)
        result.shape = "(*)"
        return result
    if c_type.endswith("*"):
        return converted(name, declared, "int*", f"Cell<{family}>", name, use)
    return Argument(name, declared, "int*", f"{family}::in(*{name})")


def state_argument(call: Call, name: str, integer: str) -> Argument:
    """An extra state, which becomes a record with the program's callbacks in it."""
    procedures = ", ".join(p.name for p in call.parameters if "_function" in p.c_type(False))
    declared, c_type = INTEGERS[integer], f"{integer}*"
    if "keyval" in call.name.lower():
        narrow = str(is_mpi_1(call)).lower()
        return Argument(name, declared, c_type, f"key_state({procedures}, *{name}, {narrow})")
    record, state = (("GeneralizedRequest", name) if call.name == "Grequest_start"
                     else ("Representation", "*" + name))
    result = converted(name, declared, c_type, "const NewRecord",
                       f"{record}{{{procedures}, {state}}}")
    result.afterwards = f"{name}_.keep_if(code == MPI_SUCCESS);"
    return result


def address_argument(call: Call, parameter: Parameter) -> Argument:
    name = parameter.name
    integer = "int" if is_mpi_1(call) else "MPI_Aint"
    if name == "attribute_val" and "get" in call.name:
        return Argument(name, INTEGERS[integer], f"{integer}*", "attribute_place()",
                        afterwards=f"if (code == MPI_SUCCESS && *flag) *{name} = static_cast<"
                        f"{integer}>(attribute_out(keyval_in(*{call.parameters[1].name})));")
    if name == "attribute_val":
        return Argument(name, INTEGERS[integer], f"{integer}*",
                        f"attribute_in(*{name}, {str(is_mpi_1(call)).lower()})", is_input=True)
    if name == "extra_state":
        return state_argument(call, name, integer)
    if name == "buffer_addr":
        return Argument(name, POINTER, "void*", name, old_value="discarded_pointer()")
    if name == "baseptr":
        return Argument(name, POINTER, "void*", name)
    if name.startswith("logical_"):
        return Argument(name, "logical", "void*", name, is_input="_set_" in call.name)
    return Argument(name, ANY_TYPE, "void*", f"buffer_in({name})")


def procedure_argument(call: Call, name: str, function: str) -> Argument:
    value = f"as_c_function<{function}>({name})"
    if found := re.fullmatch(r"MPI_(?:(\w+)_)?(copy|delete)(_attr)?_function", function, re.I):
        owner = {"Type": "Datatype", None: "Comm"}.get(found[1], found[1])
        value = f"{found[2].lower()}_attribute<MPI_{owner}>"
    elif call.name == "Grequest_start":
        value = name.removesuffix("_fn") + "_request"
    elif function.startswith("MPIX_Recovery"):  # Two arguments: the procedure is the extra state.
        runner = "memory" if "memory" in function else "recovery"
        value = f"run_{runner}_procedure, reinterpret_cast<void*>({name})"
    elif "extent" in function:
        value = "file_extent"
    elif "conversion" in function:
        length = "MPI_Count" if function.endswith("_c") else "int"
        value = (f"is_null_conversion({name}) ? nullptr : "
                 f"convert_data<{length}, &Representation::{name.split('_')[0]}>")
    return Argument(name, f"procedure({function})", "Procedure*", value)


def with_trampoline(item: Argument) -> Argument:
    """For a callback that C would otherwise call directly."""
    found = re.fullmatch(r"as_c_function<MPI_(\w+)>.*", item.value)
    if not found:
        return item
    return converted(item.name, item.declared, item.c_type, f"const {found[1]}", item.name)


def string_argument(call: Call, name: str, c_type: str) -> Argument:
    text, length = "character(*)", f"{name}_length"
    at_root = "is_root(comm, root)"
    if name in ("argv", "array_of_argv", "array_of_commands"):
        rows, columns = {"argv": ("1", ""), "array_of_argv": ("*count", ""),
                         "array_of_commands": ("1", "*count > 0 ? *count : 0")}[name]
        result = converted(name, text, "char*", "const StringLists",
                           f"{at_root} && !is_argv_null({name}) ? {name} : nullptr", length, rows,
                           columns or "StringLists::until_blank")
        result.shape = "(count, *)" if name == "array_of_argv" else "(*)"
        result.is_input = True
        return result
    if not c_type.startswith("const"):
        return converted(name, text, "char*", "StringOut", name, length)
    strip_front = str(not call.name.endswith(("set_name", "error_string"))).lower()
    return converted(name, text, "char*", "const StringIn", name, length, strip_front)


def integer_argument(call: Call, parameter: Parameter, element: str, c_type: str) -> Argument:
    name = parameter.name
    if element == "MPI_Aint" and is_mpi_1(call):
        return family_argument(call, parameter, "integer", "NarrowAddress")
    if name == "array_of_indices":
        result = converted(name, "integer", "int*", "Array<Index>", name, "*incount", "Use::writes")
        result.shape = "(*)"
        return result
    if name in ("indx", "index") and c_type == "int*":
        return converted(name, "integer", "int*", "Cell<Index>", name, "Use::writes")
    if name in ("buflen", "pset_len"):
        return converted(name, "integer", "int*", "StringRoom", name)
    is_logical = parameter.kind_name.startswith("flag") or name in ("periods", "remain_dims")
    is_array = c_type.endswith("]") or name.startswith("array_of_")
    result = Argument(name, "logical" if is_logical else INTEGERS[element], f"{element}*", name,
                      "(*)" * is_array)
    if name == "ranges":
        result.shape, result.value = "(3, *)", "reinterpret_cast<int(*)[3]>(ranges)"
        result.is_input = True
    elif parameter.family == "Weights":
        result.value = f"weights_in({name})"
    elif name == "array_of_errcodes":
        result.value = f"errcodes_in({name})"
    elif not c_type.endswith(("*", "]")):
        result.value = f"keyval_in(*{name})" if parameter.family == "Keyval" else f"*{name}"
    return result


def argument(call: Call, parameter: Parameter, large: bool) -> Argument:
    name, c_type = parameter.name, parameter.c_type(large)
    element = re.sub(r"const |\*|\[.*", "", c_type)
    if call.sets_at_completion(parameter):
        result = converted(name, f"type({element})", "int*", f"const LateHandle<{element}>", name,
                           parameter.expand("$null"))
        result.afterwards = f"{name}_.finish(code, request);"
    elif element in HANDLE_TYPES:
        result = family_argument(call, parameter, f"type({element})", f"Handle<{element}>")
    elif element == "void":
        result = address_argument(call, parameter)
    elif element == "MPI_Status":
        shape = "(*)" * (parameter.kind_name == "statuses_out")
        result = Argument(name, STATUS, "void*", f"status_in({name})", shape)
    elif element == "MPI_F08_status":
        result = Argument(name, STATUS, "MPI_F08_status*", name)
    elif element == "MPI_Fint":
        result = Argument(name, "integer", "int*", name, "(8)")
    elif element == "char":
        result = string_argument(call, name, c_type)
    elif "_function" in element:
        return procedure_argument(call, name, element)
    else:
        result = integer_argument(call, parameter, element, c_type)
    result.is_input |= c_type.startswith("const") or not c_type.endswith(("*", "]"))
    return result


def lacks_command_line(call: Call) -> bool:
    return any(parameter.name == "argc" for parameter in call.parameters)


def arguments(call: Call, large: bool) -> list[Argument]:
    absent = ["argc", "argv"] * lacks_command_line(call)
    absent += ["extra_state"] * call.name.startswith("Recovery_")
    return [argument(call, parameter, large) for parameter in call.parameters
            if parameter.kind.c_type and parameter.kind.body_type and parameter.name not in absent]


def has_ierror(call: Call) -> bool:
    return not call.returns and call.name != "Pcontrol"


def forms(call: Call) -> list[tuple[str, bool]]:
    """Without a large form that Fortran could not tell from the plain one."""
    def types(large: bool) -> list[str]:
        return [item.declared for item in arguments(call, large)]
    return [(form, large) for form, large in call.forms()
            if not large or types(True) != types(False)]
