"""What each kind of parameter is in C, and how it is checked and handed to a body."""
from dataclasses import dataclass, replace

# Checks run in this order, since a later one may use what an earlier one made.
RESULTS, OBJECTS, SCALARS, ARRAYS = range(4)


@dataclass(frozen=True)
class Kind:
    """In the code templates `$` is the parameter, `$_` its converted form, `$1` and `$2` the
    kind's arguments, `$null` the handle's null and `$comm` the call's communicator."""

    c_type: str
    body_type: str
    large_type: str = ""  # Gives the call a large-count form.
    before: str = ""
    argument: str = "$"
    always_after: str = ""
    on_success: str = ""
    stage: int = SCALARS
    handle: str = ""  # A key of HANDLES.
    family: str = ""  # The constants that it may carry, for foreign ABIs.
    makes_handle: bool = False
    proves_initialized: bool = False


@dataclass(frozen=True)
class Handle:
    c_type: str
    null: str
    cpp_class: str
    header: str
    has_handler: bool = False


HANDLES = {
    "comm": Handle("MPI_Comm", "MPI_COMM_NULL", "Communicator", "core/engine/communicator.hpp",
                   has_handler=True),
    "win": Handle("MPI_Win", "MPI_WIN_NULL", "Window", "mpi/window/window.hpp", has_handler=True),
    "file": Handle("MPI_File", "MPI_FILE_NULL", "File", "mpi/io/file.hpp", has_handler=True),
    "session": Handle("MPI_Session", "MPI_SESSION_NULL", "Session", "mpi/session/session.hpp",
                      has_handler=True),
    "errhandler": Handle("MPI_Errhandler", "MPI_ERRHANDLER_NULL", "ErrorHandler",
                         "core/engine/error_scope.hpp"),
    "group": Handle("MPI_Group", "MPI_GROUP_NULL", "Group", "core/engine/group.hpp"),
    "info": Handle("MPI_Info", "MPI_INFO_NULL", "Info", "mpi/environment/info.hpp"),
    "message": Handle("MPI_Message", "MPI_MESSAGE_NULL", "MatchedMessage",
                      "mpi/p2p/matched_message.hpp"),
    "op": Handle("MPI_Op", "MPI_OP_NULL", "Operation", "core/datatype/operation.hpp"),
    "request": Handle("MPI_Request", "MPI_REQUEST_NULL", "Request", "core/engine/request.hpp"),
    "type": Handle("MPI_Datatype", "MPI_DATATYPE_NULL", "Datatype", "core/datatype/datatype.hpp"),
}


def attempt(*checks: str) -> str:
    return "".join(f"BULKHEAD_TRY({check});\n" for check in checks)


POINTER = attempt('check_pointer($, "$")')
NOT_NEGATIVE = 'check_not_negative($, "$", {})'


def handle_kinds(name: str, handle: Handle) -> dict[str, Kind]:
    cpp, c_type = handle.cpp_class, handle.c_type

    def lookup(value: str, may_be_null: bool = False) -> str:
        excuse = f" && {value} != $null" if may_be_null else ""
        refusal = "bad_handle" if value == "$" else "bad_held_handle"
        return (f"auto* $_ = find_object<{cpp}>({value});\n"
                f'if (!$_{excuse}) return {refusal}({cpp}::object_kind, "$", $);\n')

    base = Kind(c_type, "", handle=name, family=c_type.removeprefix("MPI_"), stage=OBJECTS)
    pointer = replace(base, c_type=f"{c_type}*")
    held = replace(pointer, body_type=f"Held<{cpp}>", argument=f"Held<{cpp}>($, $_)")
    array = replace(base, c_type=f"{c_type}[]", body_type=f"Handles<{cpp}>", stage=ARRAYS,
                    before=attempt('check_array($, $1, "$")',
                                   f'Handles<{cpp}>($, $1).check("$", {int(name != "type")})'),
                    argument=f"Handles<{cpp}>($, $1)")
    return {
        name: replace(base, body_type=f"{cpp}&", before=lookup("$"), argument="*$_",
                      proves_initialized=handle.has_handler or name == "request"),
        f"{name}_or_null": replace(base, body_type=f"{cpp}*", before=lookup("$", True),
                                   argument="$_"),
        f"unchecked_{name}": replace(base, body_type=f"{cpp}*", argument=f"find_object<{cpp}>($)"),
        f"held_{name}": replace(held, before=POINTER + lookup("*$")),
        f"held_{name}_or_null": replace(held, before=POINTER + lookup("*$", True)),
        f"new_{name}": replace(
            pointer, body_type=f"Ref<{cpp}>&", stage=RESULTS, makes_handle=True,
            before=POINTER + f"*$ = $null;\nRef<{cpp}> $_;\n", argument="$_",
            on_success=f"if ($_) *$ = publish<{c_type}>(*$_);\n"),
        f"later_{name}": replace(
            pointer, body_type=f"HandlesOut<{cpp}>", stage=RESULTS, makes_handle=True,
            before=POINTER + "*$ = $null;\n", argument=f"HandlesOut<{cpp}>($)"),
        f"{name}s": array,
        f"const_{name}s": replace(array, c_type=f"const {c_type}[]"),
        f"{name}s_out": replace(array, body_type=f"HandlesOut<{cpp}>",
                                before=attempt('check_array($, $1, "$")'),
                                argument=f"HandlesOut<{cpp}>($)"),
    }


def number(c_type: str, check: str = "", large: str = "", family: str = "") -> Kind:
    body_type = "int" if c_type == "int" and not large else "Count"
    return Kind(c_type, body_type, large, before=attempt(check) if check else "", family=family)


def result(c_type: str, store: str, large: str = "", start: str = "0") -> Kind:
    return Kind(f"{c_type}*", "Count&", large and f"{large}*", POINTER + f"Count $_ = {start};\n",
                "$_", on_success=store)


def integers(c_type: str, large: str = "") -> Kind:
    return Kind(f"const {c_type}[]", "Integers", large and f"const {large}[]",
                attempt('check_array($, $1, "$")'), "Integers($, $1)", stage=ARRAYS)


def span(c_type: str, element: str) -> Kind:
    return Kind(f"{c_type}[]", f"std::span<{element}>", before=attempt('check_array($, $1, "$")'),
                argument=f"std::span<{element}>($, $1)", stage=ARRAYS)


STORE = "*$ = $_;\n"
STORE_OR_UNDEFINED = "store_or_undefined($, $_);\n"
STORE_OR_FAIL = attempt('store_or_fail($, $_, "$")')
BUFFER = attempt('check_buffer($, $1, $2_, "$")')

KINDS = {
    "int": number("int"),
    "length": number("int", NOT_NEGATIVE.format("MPI_ERR_ARG")),
    "int_count": number("int", NOT_NEGATIVE.format("MPI_ERR_COUNT")),
    "count": number("int", NOT_NEGATIVE.format("MPI_ERR_COUNT"), "MPI_Count"),
    "any_count": number("int", large="MPI_Count"),
    "large_count": number("MPI_Count", NOT_NEGATIVE.format("MPI_ERR_COUNT")),
    "aint": number("MPI_Aint"),
    "aint_or_count": number("MPI_Aint", large="MPI_Count"),
    "int_or_aint": number("int", large="MPI_Aint"),
    "offset": number("MPI_Offset"),
    "rank": number("int", 'check_rank($, "$", $comm)', family="Rank"),
    "source": number("int", 'check_source($, "$", $comm)', family="Rank"),
    "root": number("int", "check_root($, $comm)", family="Rank"),
    "tag": number("int", 'check_tag($, "$")', family="Tag"),
    "any_tag": number("int", 'check_any_tag($, "$")', family="Tag"),
    "flag": Kind("int", "bool", argument="$ != 0"),

    "int_out": Kind("int*", "int&", before=POINTER, argument="*$"),
    "int_inout": Kind("int*", "int&", before=POINTER, argument="*$"),
    "kept_count": Kind("int*", "void*", "MPI_Count*", before=POINTER),
    "flag_out": Kind("int*", "bool&", before=POINTER + "bool $_ = false;\n", argument="$_",
                     always_after=STORE),
    "count_out": result("int", STORE_OR_UNDEFINED, "MPI_Count"),
    "size_out": result("int", STORE_OR_FAIL, "MPI_Count"),
    "large_count_out": result("MPI_Count", STORE),
    "aint_out": result("MPI_Aint", STORE),
    "aint_or_count_out": result("MPI_Aint", STORE, "MPI_Count"),
    "int_or_aint_out": result("int", STORE_OR_FAIL, "MPI_Aint"),
    "offset_out": result("MPI_Offset", STORE),
    "position": result("int", STORE_OR_FAIL, "MPI_Count", start="*$"),
    "aint_position": result("MPI_Aint", STORE, "MPI_Count", start="*$"),
    "pointer_out": Kind("void*", "void*&", before=POINTER, argument="*static_cast<void**>($)"),

    "in_buffer": Kind("const void*", "const void*", before=BUFFER, stage=ARRAYS, family="Buffer"),
    "out_buffer": Kind("void*", "void*", before=BUFFER, stage=ARRAYS, family="Buffer"),
    "in_address": Kind("const void*", "const void*", family="Buffer"),
    "address": Kind("void*", "void*", family="Buffer"),
    "user_value": Kind("void*", "void*"),

    "ints": span("const int", "const int"),
    "ints_out": span("int", "int"),
    "aints_out": span("MPI_Aint", "Count"),
    "large_counts_out": span("MPI_Count", "Count"),
    "counts": integers("int", "MPI_Count"),
    "displacements": integers("int", "MPI_Aint"),
    "aints": integers("MPI_Aint"),
    "aints_or_counts": integers("MPI_Aint", "MPI_Count"),

    "status_out": Kind("MPI_Status*", "StatusOut", argument="StatusOut($)"),
    "statuses_out": Kind("MPI_Status*", "StatusOut", argument="StatusOut($)"),
    "status": Kind("const MPI_Status*", "const Completion&", before=POINTER,
                   argument="completion_of(*$)"),
    "status_inout": Kind("MPI_Status*", "Completion&",
                         before=POINTER + "Completion $_ = completion_of(*$);\n", argument="$_",
                         on_success="*$ = status_of($_);\n"),

    "string": Kind("const char*", "const char*", before=POINTER),
    "string_out": Kind("char*", "char*", before=POINTER),
    "function": Kind("$1*", "$1*", before=attempt('check_pointer($ ? "" : nullptr, "$")')),
    "pointer": Kind("$1*", "$1*", before=POINTER),
    "raw": Kind("$1", "$1"),
    "opaque": Kind("$1", "const void*"),
    "opaque_out": Kind("$1", "void*"),
    "form": Kind("", "bool", argument="large_form"),
    "varargs": Kind("...", ""),
}

for handle_name, handle_facts in HANDLES.items():
    KINDS.update(handle_kinds(handle_name, handle_facts))

KINDS["any_type"] = KINDS["type"]
KINDS["type"] = replace(KINDS["type"],
                        before=KINDS["type"].before + attempt('check_committed(*$_, "$")'))
KINDS["hints"] = replace(KINDS["info_or_null"], body_type="const Info&",
                         argument="$_ ? *$_ : Info::none()")
KINDS["file_or_default"] = replace(KINDS["file_or_null"], body_type="ErrorScope&",
                                   argument="$_ ? *$_ : default_file_scope()")
