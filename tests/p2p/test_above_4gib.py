"""Not a run line, which would be repeated on every transport and under the sanitizers."""
from pathlib import Path


def test_a_broadcast_and_a_reduction_above_4_gib(bulkhead):
    program = bulkhead.compile(Path(__file__).with_name("above_4gib.c"))
    done = bulkhead.mpiexec("-n", 2, program, "collectives")
    assert done.returncode == 0, done.stderr
