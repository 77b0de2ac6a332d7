"""A rank that runs out of memory in a collective or a constructor hangs nobody."""
import os
from pathlib import Path

import pytest

# Set it to 1 to fail every allocation in turn.
STRIDE = int(os.environ.get("TEST_ALLOCATION_STRIDE", 7))


@pytest.mark.parametrize("rank", [0, 3])
def test_allocations_fail_in_turn(bulkhead, rank):
    program = bulkhead.compile(Path(__file__).with_name("shortage.c"))
    first = 1 + bulkhead.seed % STRIDE
    for allocation in range(first, 2000, STRIDE):
        spec = f"nomem:rank={rank},call=MPI_Get_version,allocation={allocation},count=40"
        done = bulkhead.mpiexec("--timeout", 20, "-n", 4, "--inject", spec, program,
                                env={"BULKHEAD_COLLECTIVE_SHARED_AFTER": "2"})
        assert done.returncode == 0, f"{spec}\n{done.stderr}"
        if done.stdout == "complete\n" and allocation > 150:
            return
        assert allocation > first or done.stdout == "cut short\n"
    pytest.fail("the program never ran to its end")
