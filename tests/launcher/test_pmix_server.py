"""The PMIx server inside mpiexec outlives its clients."""
from pathlib import Path

from launching import deaths


def test_a_rank_dies_while_it_connects(bulkhead):
    program = bulkhead.compile(Path(__file__).with_name("dies_connecting.c"))
    # Freed memory is overwritten, so that its use shows.
    done = bulkhead.mpiexec(program, env={"MALLOC_PERTURB_": "165"}, timeout=30)
    assert (done.returncode, deaths(done)) == (137, {0: "was killed by signal 9 (SIGKILL)"})
    assert "PMIX ERROR" not in done.stderr
