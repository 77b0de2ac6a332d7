"""No call crashes, hangs or leaves something half made when an allocation fails."""
import re

import pytest

from cases import SUCCEEDING, build, cases_header, uses_window_memory


def refused_attempts(done):
    lines = done.stdout.splitlines()
    report = [line for line in lines if line.startswith("WRONG")] + lines[-1:]
    assert done.returncode == 0, "\n".join(report + [done.stderr[-3000:]])
    return int(re.search(r"(\d+) attempts met a refusal", done.stdout)[1])


@pytest.fixture(scope="module")
def sweep(bulkhead, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shortage")
    program = build(bulkhead, folder, "shortage", cases_header(SUCCEEDING), "-ldl")

    def run(*names, variant=""):
        return refused_attempts(bulkhead.mpiexec(
            "--timeout", 110, "-n", 2, program, *names,
            env={"TEST_FILE": str(folder / "file"), "TEST_VARIANT": variant}))
    return run


def test_each_allocation_of_each_call_may_fail(sweep):
    assert sweep() > len(SUCCEEDING)


@pytest.mark.parametrize("memory", ["allocated", "lent"])
def test_on_mapped_windows(sweep, memory):
    assert sweep(*[call.name for call in SUCCEEDING if uses_window_memory(call)], variant=memory)


def sweep_meetings(bulkhead, folder, calls, ranks, short_rank):
    program = bulkhead.compile("tests/table/meeting_shortage.c", "-ldl")
    return refused_attempts(bulkhead.mpiexec(
        "--timeout", 590, "-n", ranks, program, calls, short_rank, cwd=folder, timeout=600,
        env={"BULKHEAD_NAME_DIRECTORY": str(folder)}))


@pytest.mark.parametrize("calls, ranks, short_rank", [
    ("connect", 4, 0), ("connect", 4, 1), ("connect", 4, 2), ("join", 2, 0), ("names", 1, 0)])
def test_in_meeting_other_processes(bulkhead, tmp_path, calls, ranks, short_rank):
    assert sweep_meetings(bulkhead, tmp_path, calls, ranks, short_rank) > 10
