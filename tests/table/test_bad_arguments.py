"""Every call refuses a bad handle, count or pointer with its class, and a call before init ends
with a message that names it."""
import re

from arguments import CALLS, HANDLES, invocation, matches
from cases import SUCCEEDING, build

HANDLE_ERRORS = {name: f"MPI_ERR_{name.upper()}" for name in HANDLES} | {
    "message": "MPI_ERR_REQUEST"}
# These matter on one rank only, so the other would wait for it.
ONE_SIDED = """*gather.recv* *gatherv.recv* *gather_init.recv* *gatherv_init.recv* *scatter.send*
    *scatterv.send* *scatter_init.send* *scatterv_init.send*"""


def bad_values(parameter):
    """Each bad value, as C, with the class that it earns."""
    kind, c_type = parameter.kind_name, parameter.c_type(False)
    if "check_pointer($" in parameter.kind.before:
        yield "NULL", "MPI_ERR_ARG"
    if kind in ("count", "int_count", "large_count", "any_count") and "count" in parameter.name:
        yield "-1", "MPI_ERR_COUNT"
    if kind in ("rank", "source", "root"):
        yield "2", "MPI_ERR_ROOT" if kind == "root" else "MPI_ERR_RANK"
    if kind in ("tag", "any_tag"):
        yield "-7", "MPI_ERR_TAG"
    name = parameter.kind.handle
    if not name or parameter.kind.makes_handle or kind.endswith("_out"):
        return
    handle = HANDLES[name]
    values = ["freed", "derived" if name != "type" else "group", "(void*)sent"]
    if not matches(kind, "*_or_null *_or_default hints *requests"):
        values.append(handle.null)
    if kind in ("type", "unchecked_type"):
        values.append("derived")  # It is not committed.
    for value in values:
        value = f"({handle.c_type}){value}"
        if c_type.endswith(("*", "]")):
            value = f"({handle.c_type}[]){{{value}, {value}}}"
        yield value, HANDLE_ERRORS[name]


def header_of(bad_calls):
    functions = "".join(f"static int call_{index}(void) {{ return {source}; }}\n"
                        for index, (_, _, source) in enumerate(bad_calls))
    rows = "".join(f'{{"{description}", {expected}, call_{index}}},\n'
                   for index, (description, expected, _) in enumerate(bad_calls))
    return f"{functions}static const struct BadCall bad_calls[] = {{\n{rows}}};\n"


def test_each_bad_argument_gives_its_class(bulkhead, tmp_path):
    bad_calls = [
        (f"{call.name} with {parameter.name} = {value}", expected,
         invocation(call, **{parameter.name: value}))
        for call in SUCCEEDING for parameter in call.parameters
        if not matches(f"{call.name}.{parameter.name}", ONE_SIDED) or matches(call.name, "*all*")
        for value, expected in bad_values(parameter)]
    program = build(bulkhead, tmp_path, "bad_arguments", header_of(bad_calls))
    done = bulkhead.mpiexec("--timeout", 30, "-n", 2, program,
                            env={"TEST_FILE": str(tmp_path / "file")})
    assert (done.returncode, done.stdout) == (0, ""), done.stdout + done.stderr


def test_a_call_before_init_ends_with_its_name(bulkhead, tmp_path):
    # Errors that concern no open file return by default.
    calls = [call for call in CALLS.values()
             if call.needs_initialization and not call.returns
             and not matches(call.name, "File_* Register_datarep*")]
    sources = [(call.name, 0, invocation(call).replace("ERRORS_RETURN", "ERRORS_ARE_FATAL"))
               for call in calls]
    program = build(bulkhead, tmp_path, "bad_arguments", header_of(sources))
    done = bulkhead.run(program, "uninitialized")
    assert (done.returncode, done.stdout) == (0, "")
    named = re.findall(r"MPIX?_(\w+) failed with \w+: MPI_Init has not been called", done.stderr)
    assert named == [call.name for call in calls]
