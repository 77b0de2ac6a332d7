"""OpenSHMEM under real Slurm, on three test hosts. ci/openshmem runs these.

With two PEs a host, each job mixes loads and stores with messages.
"""
import pytest

from slurm_scripts import run_on_cluster

OSHRUN = "salloc -Q --no-kill -N3 --ntasks-per-node=2 oshrun"
SRUN = "srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 -N3 --ntasks-per-node=2"
# Its number of PEs, and its arguments.
PROGRAMS = {"atomics.c": (4, ""), "collectives.c": (5, ""), "failures.c": (6, ""),
            "memory.c": (6, ""), "teams.c": (5, ""), "transfers.c": (3, ""),
            "with_mpi.cpp": (6, "mpi-outside")}

LOSE_A_NODE = """
$oshrun --inject delay:rank=2,call=shmem_clear_lock,nth=40,for=200s $table &>log &
await grep 'delay:rank=2' log
kill-node n3
wait $!
"""


@pytest.fixture
def table(bulkhead):
    return bulkhead.compile("examples/hash_table.c")


def test_the_programs_pass_across_hosts(bulkhead, tmp_path):
    script = "\n".join(f"{OSHRUN} -n {pes} {bulkhead.compile(f'tests/shmem/{name}')} {arguments}"
                       for name, (pes, arguments) in PROGRAMS.items())
    run_on_cluster(bulkhead, tmp_path, 3, script)


def test_a_killed_lock_holder_under_srun(bulkhead, table, tmp_path):
    output = run_on_cluster(bulkhead, tmp_path, 3, f"{SRUN} {table} 2>&1 || true", SHMEM_DEBUG=1,
                            BULKHEAD_INJECT="kill:rank=3,call=shmem_clear_lock,nth=40")
    assert "512 of 512 entries on 5 of 6 PEs" in output, output
    assert output.count("2 PEs within reach") == 6


def test_a_lost_node(bulkhead, table, tmp_path):
    """One PE a host, since the table's two copies are on neighbouring PEs."""
    output = run_on_cluster(bulkhead, tmp_path, 4, LOSE_A_NODE, table=table,
                            oshrun="salloc -Q --no-kill -N4 --ntasks-per-node=1 oshrun")
    assert "512 of 512 entries on 3 of 4 PEs" in output, output


def test_exit_statuses(bulkhead, tmp_path):
    endings = bulkhead.compile("tests/shmem/endings.c")
    script = "".join(f"{launch} {endings} {what} >/dev/null && echo 0 || echo $?\n"
                     for launch, what in [(OSHRUN, "never-finalize"), (OSHRUN, "global-exit"),
                                          (OSHRUN, "die"), (SRUN, "never-finalize")])
    assert run_on_cluster(bulkhead, tmp_path, 3, script).split() == ["0", "7", "1", "0"]
