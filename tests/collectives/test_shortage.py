"""A rank that runs out of memory in a collective, a constructor or a file hangs nobody."""
from pathlib import Path

import pytest

from harness import STRIDE


@pytest.mark.parametrize("rank, on_file", [(0, False), (3, False), (0, True), (3, True)])
def test_allocations_fail_in_turn(bulkhead, tmp_path, rank, on_file):
    program = bulkhead.compile(Path(__file__).with_name("shortage.c"))
    first = 1 + bulkhead.seed % STRIDE
    completed_in_a_row = 0
    for allocation in range(first, 2000, STRIDE):
        spec = f"nomem:rank={rank},call=MPI_Get_version,allocation={allocation},count=40"
        done = bulkhead.mpiexec("--timeout", 20, "-n", 4, "--inject", spec, program,
                                *[tmp_path / "data"] * on_file,
                                env={"BULKHEAD_COLLECTIVE_SHARED_AFTER": "2"})
        assert done.returncode == 0, f"{spec}\n{done.stderr}"
        assert allocation > first or done.stdout == "cut short\n"
        completed_in_a_row = completed_in_a_row + 1 if done.stdout == "complete\n" else 0
        if completed_in_a_row == 4:
            return
    pytest.fail("the program never ran to its end")
