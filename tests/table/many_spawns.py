"""The tests that spawn hundreds of jobs. ci/tables runs them."""
import pytest

from test_allocations import sweep_meetings


@pytest.mark.parametrize("calls, ranks, short_rank", [
    ("spawn", 2, 0), ("spawn", 2, 1), ("child", 1, 0)])
def test_each_allocation_of_a_spawn_may_fail(bulkhead, tmp_path, calls, ranks, short_rank):
    assert sweep_meetings(bulkhead, tmp_path, calls, ranks, short_rank) > 10


def test_200_replacements_use_no_more_memory_or_descriptors(bulkhead):
    done = bulkhead.mpiexec("--timeout", 590, "-n", 3, bulkhead.compile("tests/process/replace.c"),
                            200, 9, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr[-1000:]
    assert done.stdout.count("whole after 200 rounds") == 3
    assert done.stdout.count("round 200, ") == 2
    print(done.stdout)
