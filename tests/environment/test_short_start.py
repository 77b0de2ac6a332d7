"""The allocation sweep of MPI_T, and of a session that starts the library."""
import itertools
from pathlib import Path

import pytest

from harness import STRIDE


@pytest.fixture
def program(bulkhead):
    if bulkhead.sanitizers:
        pytest.skip("the program replaces malloc")
    return bulkhead.compile(Path(__file__).with_name("short_start.c"))


def test_a_lone_process_can_try_again(bulkhead, program):
    for allowed in itertools.count():
        done = bulkhead.run(program, allowed, "retry", timeout=30)
        assert done.returncode == 0, f"after {allowed} allocations: {done.stderr}"
        if "refused" not in done.stdout:
            break
    assert allowed > 20


@pytest.mark.parametrize("reaction", ["retry", "leave"])
def test_nobody_waits_for_a_rank_that_could_not_start(bulkhead, program, reaction):
    for allowed in itertools.count(bulkhead.seed % STRIDE, STRIDE):
        done = bulkhead.mpiexec("--timeout", 30, "-n", 1, program, allowed, reaction,
                                ":", "-n", 1, program, -1, reaction)
        # The other rank may get as far as a call that needs the one that left.
        assert done.returncode in (0, 3, 101), f"after {allowed} allocations: {done.stderr}"
        if done.returncode == 0 and "refused" not in done.stdout:
            break
    assert allowed > 20
