"""Jobs under a real Slurm that has no pmix plugin, and so start by PMI-2. ci/slurm runs these."""
import re
from pathlib import Path

import pytest

from launching import KILLED, STEPS, deaths, lines
from slurm_scripts import script_on_cluster, without_pmix_plugin

MPIEXEC = "salloc -Q --no-kill -N3 --ntasks-per-node=2 mpiexec"
SRUN = "srun --mpi=pmi2 --no-kill --kill-on-bad-exit=0 --wait=0 -N3 --ntasks-per-node=2"
either_launcher = pytest.mark.parametrize("launcher", [MPIEXEC, SRUN], ids=["mpiexec", "srun"])


@pytest.fixture
def cluster(bulkhead, tmp_path):
    def run(script, **variables):
        return script_on_cluster(bulkhead, tmp_path, 3, script, steps=bulkhead.compile(STEPS),
                                 CLUSTER_SLURM_CONF=without_pmix_plugin(tmp_path), **variables)
    return run


def survivors(done):
    return sorted(int(rank) for rank in re.findall(r"(\d+) is one of", done.stdout))


def test_mpiexec_takes_pmi2_only_where_pmix_does_not_load(bulkhead, cluster, tmp_path):
    plan = f"{MPIEXEC} --dry-run true"
    assert cluster(plan).stdout.startswith("srun --mpi=pmi2 ")
    assert script_on_cluster(bulkhead, tmp_path, 3, plan).stdout.startswith("srun --mpi=pmix ")
    # The plugin is listed, but the library that it opens is missing. mpiexec keeps a copy.
    hidden = script_on_cluster(bulkhead, tmp_path, 3, f"""
        library=$(echo /usr/lib/*/libpmix.so.2); cp $library .; mount --bind /dev/null $library
        srun --mpi=list 2>&1 | grep -cw pmix
        {plan.replace("mpiexec", "$(echo /lib64/ld-linux*) --library-path . $(which mpiexec)")}""")
    assert re.match(r"[1-9]\nsrun --mpi=pmi2 ", hidden.stdout), hidden.stderr


def test_placement_and_programs(cluster):
    job = "$steps init barrier describe finalize"
    assert lines(cluster(f"{MPIEXEC} -n 5 {job} : -n 1 {job}")) == [
        f"{r} of 6 app {r // 5} on n{r // 2 + 1}" for r in range(6)]


def test_a_job_of_one_rank(cluster):
    done = cluster(f"{MPIEXEC} -n 1 -usize 9 $steps init universe finalize; "
                   f"{MPIEXEC} -n 1 sh -c 'echo $BULKHEAD_LOCAL_SIZE'; "
                   "srun --mpi=pmi2 -n1 $steps init describe finalize")
    assert done.stdout == "universe of 9\n1\n0 of 1 app 0 on n1\n", done.stderr


def test_a_heterogeneous_allocation(cluster):
    done = cluster("salloc -Q -N1 -n2 -w n1 : -N1 -n1 -w n2 mpiexec $steps init describe finalize")
    assert lines(done) == [f"{r} of 3 app 0 on n{r // 2 + 1}" for r in range(3)]


# Slurm's own map says that each rank of such a step has a node to itself.
def test_ranks_know_their_nodes_when_hosts_are_listed(cluster):
    done = cluster(f"{MPIEXEC} --host n3,n1,n3,n2,n1 --inject kill:node=1,after=50ms "
                   "$steps init tolerate outlive=2 finalize")
    assert (done.returncode, deaths(done), survivors(done)) == (
        0, {1: KILLED, 4: KILLED}, [0, 2, 3])


def test_values_that_are_longer_than_pmi2_allows(cluster):
    done = cluster(f"BULKHEAD_INJECT=kill:node=2,after=50ms {SRUN} sh -c "
                   "'SLURMD_NODENAME=$(printf %0497d 0)$SLURMD_NODENAME "
                   "exec $steps init tolerate outlive=2 finalize'")
    assert survivors(done) == [0, 1, 2, 3], done.stderr


@either_launcher
def test_a_killed_rank(cluster, launcher):
    done = cluster(f"BULKHEAD_INJECT=kill:rank=0,after=50ms {launcher} "
                   "$steps init tolerate outlive=1 finalize")
    assert survivors(done) == [1, 2, 3, 4, 5], done.stderr
    assert done.returncode == (0 if launcher == MPIEXEC else 137)


def test_a_lost_node(cluster):
    done = cluster(f"""set -o pipefail
        {MPIEXEC} $steps init tolerate barrier 0:pid outlive=2 finalize |
            {{ read -r; kill-node n1; cat; }}""")
    assert (done.returncode, survivors(done)) == (0, [2, 3, 4, 5]), done.stderr


def test_statuses_and_restarts_under_mpiexec(cluster):
    done = cluster("; ".join(f"{MPIEXEC} {job}; echo $?" for job in [
        "$steps init 4:abort=7 pause", "$steps 4:exit=0 init", "$steps 4:raise=9 init",
        "--restarts 1 $steps 5:raise=9@0 init finalize"]))
    assert done.stdout.split() == ["7", "1", "137", "0"], done.stderr


def test_an_abort_under_srun_ends_even_a_stopped_rank(cluster):
    done = cluster(f"{SRUN} $steps init barrier 1:raise=19 3:abort=7 pause; echo $?; "
                   f"{SRUN} $steps 3:abort=7 pause; echo $?; "
                   f"{SRUN} $steps init barrier 3:abort=0 pause; echo $?",
                   BULKHEAD_FAILURE_TIMEOUT="off")
    assert [status != "0" for status in done.stdout.split()] == [True, True, False], done.stderr
    assert done.stderr.count("rank 3 on n2") == 3


def test_a_rank_that_never_starts(cluster):
    done = cluster(f"BULKHEAD_START_TIMEOUT=1s {SRUN} $steps 2:pause init finalize")
    assert done.returncode != 0 and "not all ranks started within 1s" in done.stderr


def test_sessions_after_finalizing(bulkhead, cluster):
    sessions = bulkhead.compile("tests/environment/sessions.c")
    done = cluster(f"srun --mpi=pmi2 -N2 -n3 {sessions} after")
    assert (done.returncode, done.stderr) == (0, "")


@either_launcher
def test_a_tool_that_a_rank_runs(bulkhead, cluster, launcher):
    program = bulkhead.compile("tests/launcher/runs_a_tool.c")
    done = cluster(f"{launcher} {program} old-environment && {launcher} {program} aborting")
    assert (done.returncode, done.stdout) == (0, "tool 0 of 1\n" * 2), done.stderr


@pytest.mark.parametrize("outer", [f"{MPIEXEC} --launcher local -n 1", f"{MPIEXEC} -n 1"],
                         ids=["local", "proxy"])
def test_an_srun_that_a_rank_runs_is_one_job(bulkhead, cluster, outer):
    program = bulkhead.compile("tests/launcher/runs_a_tool.c")
    flags = "--overlap -N2 -n3 --ntasks-per-node=2 --mpi="
    done = cluster(f"{outer} {program} srun && {outer} srun {flags}pmi2 {program}",
                   SRUN_FLAGS=flags + "pmi2")
    assert lines(done) == [f"tool {rank} of 3" for rank in (0, 0, 1, 1, 2, 2)]
    done = cluster(f"{outer} {program} srun", SRUN_FLAGS=flags + "none")
    assert (done.returncode != 0, done.stdout) == (True, "") and "--mpi=pmi2" in done.stderr


def test_a_silent_first_process_is_stopped_and_killed_by_its_proxy(cluster):
    done = cluster(f"{MPIEXEC} --inject hang:rank=3,after=50ms unshare -pf --mount-proc "
                   "$steps init tolerate outlive=1 finalize", BULKHEAD_FAILURE_TIMEOUT="1s")
    assert (done.returncode, survivors(done)) == (0, [0, 1, 2, 4, 5]), done.stderr
    assert "fell silent" in deaths(done)[3]


def test_slurm_cannot_spawn(cluster):
    done = cluster(f"{MPIEXEC} $steps init spawn")
    assert done.returncode != 0 and "Slurm cannot start new processes" in done.stderr


def test_without_the_client_library(cluster):
    library = next(Path("/usr/lib").glob("*/libpmi2.so.0"))
    done = cluster(f"for node in n1 n2 n3; do on $node mount --bind /dev/null {library}; done; "
                   f"{MPIEXEC} $steps init describe")
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "libpmi2.so.0" in done.stderr and "LD_LIBRARY_PATH" in done.stderr


def test_a_file_that_has_taken_the_descriptor_is_left_alone(cluster, tmp_path):
    done = cluster(f"{MPIEXEC} bash -c 'eval \"exec $PMI_FD>>data\"; $steps init describe'")
    assert done.returncode != 0 and "must leave PMI_FD open" in done.stderr
    assert (tmp_path / "data").read_text() == ""


def test_a_second_program_in_one_task_is_refused(cluster):
    done = cluster(f"{SRUN} sh -c '$steps init finalize && $steps init describe finalize'")
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "only the first MPI program" in done.stderr
