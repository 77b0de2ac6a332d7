"""The C entry points of one chapter."""
import textwrap
from typing import Optional

from kinds import HANDLES, attempt
from table import Call, Parameter, declare


def passed(call: Call) -> list[Parameter]:
    return [parameter for parameter in call.parameters if parameter.kind.body_type]


def body_declaration(call: Call) -> str:
    declared = ", ".join(declare(p.expand(p.kind.body_type), p.name) for p in passed(call))
    return f"{call.returns or 'Status'} {call.body}({declared})"


def invocation(call: Call) -> str:
    arguments = ", ".join(p.expand(p.kind.argument) for p in passed(call))
    return f"api::{call.body}({arguments})"


def subject_of(call: Call) -> Optional[Parameter]:
    return next((p for p in call.parameters if p.name == call.errors_on), None)


def error_target(call: Call) -> str:
    """Tells the guard whose handler gets an error."""
    subject = subject_of(call)
    if subject is None:
        return {"self": "ErrorTarget{}", "nothing": "ErrorTarget::nobody()",
                "default_file": "ErrorTarget{ObjectKind::file}"}[call.errors_on]
    handle = HANDLES[subject.kind.handle]
    value = subject.name
    if subject.kind.c_type.endswith("*"):
        value = f"{value} ? *{value} : {handle.null}"
    fields = f"{handle.cpp_class}::object_kind, handle_value({value})"
    if call.collective:
        fields += f", abandon<{handle.cpp_class}>, {str(call.agrees_on_no_mem).lower()}"
    return f"ErrorTarget{{{fields}}}"


def allow_null_types(call: Call) -> str:
    """As in MPICH, a transfer of no elements needs no datatype."""
    if not any(p.kind.handle in ("comm", "win", "message") for p in call.parameters):
        return ""
    return "".join(
        f"if ({type_.name} == MPI_DATATYPE_NULL && {count.name} == 0) [[unlikely]] "
        f"{type_.name} = MPI_INT;\n"
        for count, type_ in zip(call.parameters, call.parameters[1:])
        if count.kind_name in ("count", "any_count")
        and type_.kind_name in ("type", "unchecked_type"))


def takes_buffer(call: Call) -> bool:
    return call.locks and any(p.kind.family == "Buffer" for p in call.parameters)


def guarded_code(call: Call) -> str:
    subject = subject_of(call)
    comms = [p.name for p in call.parameters if p.kind_name == "comm"]
    comm = call.errors_on if call.errors_on in comms else "".join(comms[:1])
    ordered = sorted(call.parameters, key=lambda p: (p.kind.stage, p is not subject))
    code = "notice_gpu_driver();\n" * takes_buffer(call) + allow_null_types(call)
    if call.extension:
        code += f'if constexpr (is_recovery_function("MPIX_{call.name}")) note_recovery_call();\n'
    if call.needs_initialization and not any(p.kind.proves_initialized for p in ordered):
        code += attempt("check_initialized()")
    code += "".join(p.expand(p.kind.before, comm) for p in ordered)
    if any(p.kind.makes_handle for p in ordered):
        if call.agrees_on_no_mem:
            code += "if (!handles.make_room().ok()) throw std::bad_alloc();\n"
        else:
            code += attempt(f"handles.make_room{'_for_recovery' * call.recovery}()")
    result = invocation(call)
    if subject and subject.kind_name.startswith("held_"):
        code += f"const auto kept = retain({subject.name}_);\n"
        result = f"raise_on(kept.get(), {result})"
    if subject and call.raises:
        scope = subject.expand(subject.kind.argument)
        result = f"raise_and_succeed({scope}, {result})"
    always = "".join(p.expand(p.kind.always_after) for p in ordered)
    on_success = "".join(p.expand(p.kind.on_success) for p in ordered)
    if not always and not on_success:
        return code + f"return {result};\n"
    return (code + f"const Status outcome = {result};\n" + always + attempt("outcome") + on_success
            + "return {};\n")


def behind_shortcut(call: Call, name: str, large: bool, code: str) -> tuple[str, str]:
    """A function with the guarded code, and what takes its place in the entry point."""
    arguments = ", ".join(p.name for p in call.parameters if p.kind.c_type)
    guarded = call.prototype("guarded_" + name, large)[:-1] + ", void* caller)"
    return (f"[[gnu::noinline]] static {guarded} {{\n{textwrap.indent(code, '  ')}}}\n",
            "if (take_shortcut([&]() __attribute__((always_inline)) { "
            f"return {'!gpu::may_be_in_use() && ' * takes_buffer(call)}"
            f"api::{call.shortcut}({arguments}); }})) [[likely]] return MPI_SUCCESS;\n"
            f"return guarded_{name}({arguments}, __builtin_return_address(0));\n")


def definition(call: Call, name: str, large: bool) -> str:
    if call.returns:
        code = f"return {invocation(call)};\n"
    else:
        guard = "guard" if call.locks else "guard_without_lock"
        caller = "caller" if call.shortcut else "__builtin_return_address(0)"
        code = (f'return {guard}("{name}", {caller}, {error_target(call)},\n'
                "    [&]() __attribute__((always_inline)) -> Status {\n"
                + textwrap.indent(guarded_code(call), "  ") + "});\n")
    if any(p.kind_name == "form" for p in call.parameters):
        is_large = large or name.endswith("_c")
        code = f"constexpr bool large_form = {str(is_large).lower()};\n" + code
    text = ""
    if call.shortcut:
        text, code = behind_shortcut(call, name, large, code)
    text += f"{call.prototype('P' + name, large)} {{\n{textwrap.indent(code, '  ')}}}\n"
    for alias in call.aliases(name):
        text += f'{call.prototype(alias, large)} __attribute__((weak, alias("P{name}")));\n'
    return text


def chapter_source(calls: list[Call]) -> str:
    headers = {HANDLES[p.kind.handle].header
               for call in calls for p in call.parameters if p.kind.handle}
    shortcuts = [f"bool {call.shortcut}{call.parameter_list(True)};"
                 for call in calls if call.shortcut]
    if shortcuts:
        headers.add("mpi/entry/shortcut.hpp")
    return "\n".join([
        "// Generated from calls.toml by mpi/generate.",
        *(f'#include "{header}"' for header in sorted(headers | {"mpi/entry/entry.hpp"})),
        "\nnamespace bulkhead::api {",
        *(body_declaration(call) + ";" for call in calls),
        *shortcuts,
        "}  // namespace bulkhead::api\n",
        "namespace bulkhead::entry {",
        "#pragma GCC visibility push(default)",
        'extern "C" {\n',
        *(definition(call, name, large) for call in calls for name, large in call.forms()),
        "}",
        "#pragma GCC visibility pop",
        "}  // namespace bulkhead::entry\n",
    ])
