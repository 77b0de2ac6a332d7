"""Fortran's entry points. Each calls the C function of its name, so a C profiler sees it."""
from fortran_arguments import arguments, forms, has_ierror, is_in_fortran
from table import Call

ABSENT = {"Init": ["nullptr"] * 2, "Init_thread": ["nullptr"] * 2,
          "Info_create_env": ["0, nullptr"]}


def definitions(call: Call, form: str, large: bool) -> str:
    items = arguments(call, large)
    declared = [f"{item.c_type} {item.name}" for item in items]
    lengths = [f"{item.name}_length" for item in items if item.c_type == "char*"]
    declared_lengths = [f"std::size_t {length}" for length in lengths]
    result = call.returns or "int"
    lines = []
    for item in items:
        lines += [item.local] * bool(item.local)
        lines += [f"if ({item.name}_.failed()) return conversion_failed();"] * item.may_fail
    values = ABSENT.get(call.name, []) + [item.value for item in items]
    lines += [f"const auto code = target({', '.join(values)});",
              *(item.afterwards for item in items if item.afterwards), "return code;"]
    shared = [f"decltype(&{form}) target", "[[maybe_unused]] bool modern", *declared,
              *declared_lengths]
    text = (f"static {result} call_{form}({', '.join(shared)}) {{\n"
            + "".join(f"  {line}\n" for line in lines) + "}\n")

    signature = ", ".join(declared + ["int* ierror"] * has_ierror(call) + declared_lengths)
    differs = any("modern" in item.value for item in items)
    for target in (form, "P" + form):
        names = [target, *(alias for alias in call.aliases(form)[1:] if alias[0] == target[0])]
        symbols = [(name.lower() + "_f08_", True) for name in names]
        symbols += [(name.lower() + "_", False) for name in names if not large]
        for symbol, modern in symbols:
            head = f"{call.returns or 'void'} {symbol}({signature})"
            if symbol != symbols[0][0] and not differs:
                text += f'{head} __attribute__((alias("{symbols[0][0]}")));\n'
                continue
            passed = [target, str(modern).lower(), *(item.name for item in items), *lengths]
            invocation = f"call_{form}({', '.join(passed)})"
            if has_ierror(call):
                text += f"{head} {{\n  give_code(ierror, {invocation});\n}}\n"
            else:
                text += f"{head} {{\n  {'return ' * bool(call.returns)}{invocation};\n}}\n"
    return text


def entry_points(calls: list[Call]) -> str:
    return "\n".join([
        '#include "mpi/fortran/callbacks.hpp"\n', "namespace bulkhead::fortran {",
        "#pragma GCC visibility push(default)", 'extern "C" {\n',
        *(definitions(call, form, large)
          for call in calls if is_in_fortran(call) for form, large in forms(call)),
        "}", "#pragma GCC visibility pop", "}  // namespace bulkhead::fortran\n"])
