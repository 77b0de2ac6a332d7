"""The entry points of the front end for programs that were built against MPICH."""
import re
from dataclasses import dataclass

from kinds import HANDLES
from table import Call, Parameter, declare

# The family of an integer, by its parameter's name or by "Call.name".
FAMILIES = {
    "Rank": "dest source root rank target_rank rank_source rank_dest ranks1 ranks2",
    "Tag": "tag sendtag recvtag",
    "Error": "errorcode errorclass err Status_get_error.error Status_set_error.error",
    "Keyval": "keyval comm_keyval type_keyval win_keyval",
    "ThreadLevel": "required provided",
    "AccessMode": "amode",
    "Assertion": "assert assertion",
    "Order": "order",
    "Distribution": "array_of_distribs",
    "BlockSize": "array_of_dargs",
    "Combiner": "combiner",
    "TypeClass": "typeclass",
    "Comparison": "result",
    "Topology": "Topo_test.status",
    "SplitType": "split_type",
    "LockType": "lock_type",
    "Whence": "whence",
    "Displacement": "File_set_view.disp",
    "Verbosity": "verbosity",
    "Binding": "bind",
    "Scope": "scope",
    "VariableClass": "var_class",
    "Safety": "cb_safety",
    "Ordering": "ordering",
    "Buffer": "sendbuf recvbuf buffer buf inbuf inoutbuf buffer_addr",
    "": "Abort.errorcode",
}
FAMILY_OF = {name: family for family, names in FAMILIES.items() for name in names.split()}
FAMILY_OF_TYPE = {handle.c_type: handle.c_type.removeprefix("MPI_") for handle in HANDLES.values()}

REMOVED_NAMES = {
    "Get_address": "Address", "Type_create_hvector": "Type_hvector",
    "Type_create_hindexed": "Type_hindexed", "Type_create_struct": "Type_struct",
    "Comm_create_errhandler": "Errhandler_create", "Comm_get_errhandler": "Errhandler_get",
    "Comm_set_errhandler": "Errhandler_set",
}


@dataclass
class Conversion:
    foreign_type: str
    argument: str
    local: str = ""
    failure: str = ""  # Set if the local can fail.


def array_length(call: Call, parameter: Parameter) -> str:
    if parameter.arguments and parameter.kind_name != "raw":
        return parameter.arguments[0]
    if call.name == "T_event_get_info":
        return "num_elements ? *num_elements : 0"
    if call.name == "Comm_spawn_multiple":
        return "is_root(comm, root) ? count : 0"
    sending = parameter.name == "sendtypes"
    if "eighbor" in call.name:
        return f"neighbor_count(comm, {str(sending).lower()})"
    return "Buffer::in(sendbuf) == MPI_IN_PLACE ? 0 : " * sending + "partner_count(comm)"


def convert_status(call: Call, parameter: Parameter) -> Conversion:
    name, kind = parameter.name, parameter.kind_name
    if kind == "status_out":
        return Conversion("ForeignStatus*", f"{name}_", f"NewStatus {name}_({name});")
    length = call.parameters[0].name if kind == "statuses_out" else "1"
    use = {"status": "updates, true", "status_inout": "updates"}.get(kind, "writes")
    if kind == "raw":
        use = "updates, true" if "const" in parameter.c_type(False) else "updates"
    return Conversion("ForeignStatus*", f"{name}_",
                      f"Statuses {name}_({name}, {length}, Use::{use});", "memory")


def convert(call: Call, parameter: Parameter, large: bool) -> Conversion:
    name, c_type = parameter.name, parameter.c_type(large)
    element = re.sub(r"const |\*|\[.*", "", c_type)
    if element == "MPI_Status":
        return convert_status(call, parameter)
    if re.search("_function(_c)?$", element):
        adapter = f"callbacks::{element.removeprefix('MPI_')}"
        return Conversion(f"{adapter}::Original*", f"{name}_", f"const {adapter} {name}_({name});",
                          "callbacks")
    family = FAMILY_OF_TYPE.get(element) or FAMILY_OF.get(f"{call.name}.{name}",
                                                          FAMILY_OF.get(name, ""))
    if name == "port_name" and parameter.kind_name == "string_out":
        return Conversion(c_type, f"{name}_", f"char {name}_[MPI_MAX_PORT_NAME];")
    if not family or element == "char":
        return Conversion(c_type, name)
    if family == "Buffer":
        if parameter.kind_name != "pointer_out":
            return Conversion(c_type, f"Buffer::in({name})")
        return Conversion("void**", f"static_cast<void**>({name}_)",
                          f"Cell<Buffer> {name}_({name}, Use::writes);")
    foreign = f"{family}::Foreign"
    if c_type.endswith("]") or name.startswith("array_of_"):
        writes = parameter.kind_name.endswith("_out") or call.name == "T_event_get_info"
        return Conversion(f"{foreign}*", f"{name}_",
                          f"Array<{family}> {name}_({name}, {array_length(call, parameter)}, "
                          f"Use::{'writes' if writes else 'updates'});", "memory")
    if c_type.endswith("*"):
        updates = parameter.kind_name.startswith("held_") or call.name.endswith(
            ("free_keyval", "Keyval_free"))
        return Conversion(f"{foreign}*", f"{name}_", f"Cell<{family}> {name}_({name}, "
                          f"Use::{'updates' if updates else 'writes'});")
    return Conversion(foreign, f"{family}::in({name})")


def afterwards(call: Call) -> str:
    names = [parameter.name for parameter in call.parameters]
    if call.name in ("Comm_get_attr", "Attr_get", "Win_get_attr"):
        return f"convert_attribute({names[1]}, {names[2]}, *{names[3]});"
    if call.name.startswith("Type_get_contents"):
        return f"convert_contents({names[0]}, array_of_integers);"
    if call.name in ("Open_port", "Lookup_name"):
        return f'return give_port_name("MPI_{call.name}", port_name_, port_name);'
    return ""


def forwarding(call: Call, form: str, large: bool) -> tuple[str, str, list[str]]:
    """The result type, parameters and statements of a function that calls its native twin."""
    parameters = [p for p in call.parameters if p.kind.c_type and p.kind.body_type]
    conversions = [convert(call, parameter, large) for parameter in parameters]
    declared = ", ".join(declare(c.foreign_type, p.name) for p, c in zip(parameters, conversions))
    invocation = f"native.P{form}({', '.join(c.argument for c in conversions)})"
    if call.returns:
        return call.returns, declared, [f"return {invocation};"]
    lines = []
    for conversion in conversions:
        lines += [conversion.local] * bool(conversion.local)
        if conversion.failure:
            cause = {"memory": "the process is out of memory",
                     "callbacks": "the program has too many distinct callbacks of this type"}
            lines.append(f"if ({conversion.argument}.failed()) return refuse(MPI_ERR_NO_MEM, "
                         f'"{form}", "{cause[conversion.failure]}");')
    lines.append(f"const int code = {invocation};")
    if step := afterwards(call):
        lines.append(f"if (code == MPI_SUCCESS) {step}")
    return "int", declared, lines + ["return Error::out(code);"]


def function(call: Call, form: str, large: bool) -> tuple[str, str, list[str]]:
    # MPICH's handles and statuses are the same in C and Fortran.
    if re.fullmatch(r"Status_\w+2\w+", call.name):
        return "int", "const ForeignStatus* from, ForeignStatus* to", [
            "if (is_ignored(from) || is_ignored(to)) return Error::out(MPI_ERR_ARG);",
            "*to = *from;", "return MPI_SUCCESS;"]
    if call.name.endswith(("_toint", "_c2f", "_fromint", "_f2c")):
        return "std::int64_t", "int handle", ["return handle;"]
    return forwarding(call, form, large)


def definition(names: list[str], result: str, declared: str, lines: list[str]) -> str:
    code = "".join(f"  {line}\n" for line in lines)
    return f"{result} {names[0]}({declared}) {{\n{code}}}\n" + "".join(
        f'{result} {alias}({declared}) __attribute__((weak, alias("{names[0]}")));\n'
        for alias in names[1:])


def entry_points(calls: list[Call]) -> str:
    definitions = []
    for call in calls:
        if call.name.startswith(("Comm_ishrink", "Recovery_")):  # MPICH has neither.
            continue
        for form, large in call.forms():
            names = ["P" + form, *call.aliases(form)]
            if call.name in REMOVED_NAMES and not large:
                names += [prefix + REMOVED_NAMES[call.name] for prefix in ("MPI_", "PMPI_")]
            definitions.append(definition(names, *function(call, form, large)))
    return "\n".join([
        '#include "mpi/mpich/front_end.hpp"\n', "namespace bulkhead::mpich {",
        "#pragma GCC visibility push(default)", 'extern "C" {\n', *definitions, "}",
        "#pragma GCC visibility pop", "}  // namespace bulkhead::mpich\n"])


def natives(calls: list[Call]) -> str:
    return "".join(
        f"BULKHEAD_CALL({call.returns or 'int'}, P{form}, {call.parameter_list(large)})\n"
        for call in calls for form, large in call.forms())
