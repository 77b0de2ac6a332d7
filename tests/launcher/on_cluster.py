"""Jobs under real Slurm and PRRTE, each on a cluster of its own. ci/slurm runs these."""
import os
import re
import shlex
from pathlib import Path

import pytest

from harness import ROOT
from launching import KILLED, STEPS, deaths, lines
from peers import find_prterun

SRUN = "srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 -N3 --ntasks-per-node=2"
HAND_OVER = {
    "srun": "salloc -Q --no-kill -N3 --ntasks-per-node=2 mpiexec",
    "prterun": "mpiexec --host n1:2,n2:2,n3:2",
}


@pytest.fixture(scope="module")
def prterun():
    return find_prterun()


@pytest.fixture
def cluster(bulkhead, prterun, tmp_path):
    """Runs a shell script on the head node, where $steps is the test program."""
    def run(script, **options):
        uses_prte = "prterun" in script or "--host" in script and "salloc" not in script
        if uses_prte and not prterun:
            pytest.skip("prterun is not installed; it comes with conda-forge's openmpi")
        folders = [bulkhead.prefix / "bin", os.environ["PATH"], Path(prterun or "/").parent]
        env = {"PATH": ":".join(map(str, folders)), "steps": str(bulkhead.compile(STEPS)),
               "PRTE_MCA_plm_ssh_agent": "on", "BULKHEAD_FAILURE_TIMEOUT": "2s",
               # Slurm's usual patience with a lost node, which nothing here may wait for.
               "CLUSTER_SLURM_CONF": "SlurmdTimeout=300"}
        return bulkhead.run(ROOT / "ci/cluster", *(["--no-slurm"] if uses_prte else []),
                            "bash", "-c", script, env=env, cwd=tmp_path, timeout=100, **options)
    return run


@pytest.fixture(params=sorted(HAND_OVER))
def mpiexec(request):
    return HAND_OVER[request.param]


def survivors(done):
    return sorted(int(rank) for rank in re.findall(r"(\d+) is one of", done.stdout))


def test_placement_programs_and_streams(cluster, mpiexec):
    count = 100000
    odd = shlex.quote("a :b --mca %41 $x\r")
    done = cluster(f"{mpiexec} -n 5 $steps init describe finalize : -n 1 $steps init describe "
                   f"finalize && {mpiexec} -x V={odd} -n 1 sh -c 'cat; echo \"$V$1\" | od -c'"
                   f" - {odd} < <(seq {count})")
    assert done.returncode == 0, done.stderr
    output = done.stdout.splitlines()
    assert sorted(output[:6]) == [f"{r} of 6 app {r // 5} on n{r // 2 + 1}" for r in range(6)]
    assert output[6:6 + count] == [str(n + 1) for n in range(count)]
    assert "".join(word for line in output[6 + count:] for word in line.split()[1:]) == (
        "a:b--mca%41$x\\r" * 2 + "\\n")


def test_hosts_for_each_program_and_the_callers_variables(cluster, mpiexec):
    show = "sh -c 'echo $PMIX_RANK $0 $(hostname) $MINE'"
    done = cluster(f"MINE=x {mpiexec.partition(' --host')[0]} -host n3 {show} A : -n 2 -host n1 "
                   f"{show} B : --host n2,n3 {show} C")
    assert sorted(done.stdout.splitlines()) == [
        "0 A n3 x", "1 B n1 x", "2 B n1 x", "3 C n2 x", "4 C n3 x"], done.stderr


PLACE = "sh -c 'echo $BULKHEAD_RANK $(hostname) $BULKHEAD_LOCAL_RANK $BULKHEAD_LOCAL_SIZE'"


@pytest.mark.parametrize("flags, hosts", [
    ("--host n1:2,n3", "n1 n1 n3"), ("--host n3,n1:2", "n3 n1 n1"),
    ("--host n2,n1,n2", "n2 n1 n2"), ("--host n2:2,n1:2 -n 3 --map-by node", "n2 n1 n2")])
def test_each_rank_is_told_its_place(cluster, mpiexec, flags, hosts):
    hosts = hosts.split()
    assert lines(cluster(f"{mpiexec.partition(' --host')[0]} {flags} {PLACE}")) == [
        f"{rank} {host} {hosts[:rank].count(host)} {hosts.count(host)}"
        for rank, host in enumerate(hosts)]


def test_a_rank_file_and_output_files(bulkhead, cluster, mpiexec, tmp_path):
    show = "grep Cpus_allowed_list /proc/self/status"
    (tmp_path / "ranks").write_text("rank 0=+n2 slot=0\nrank 1=n1\nrank 2=n3 slot=0\n")
    (tmp_path / "too-far").write_text("rank 0=n1 slot=0\nrank 1=n2 slot=9999\n")
    done = cluster(f"{mpiexec} -rf ranks -outfile-pattern %h.%r {show} && {mpiexec} -n 1 -usize 9 "
                   f"$steps init universe finalize && {mpiexec} --restarts 1 -rf too-far true")
    assert (done.returncode, done.stdout) == (2, "universe of 9\n"), done.stderr
    assert '"9999", but on n2' in done.stderr
    bound = bulkhead.mpiexec("--bind-to", "core", *show.split()).stdout
    assert [(tmp_path / name).read_text() for name in ("n3.0", "n1.1", "n3.2")] == [
        bound, bulkhead.run(*show.split()).stdout, bound]


def test_this_machine_under_other_names(cluster):
    done = cluster("echo 10.77.0.254 head.example.org login >>/etc/hosts; "
                   "echo 10.77.0.1 head.other.example >>/etc/hosts; "
                   "for name in head.example.org LOGIN 10.77.0.254 head.other.example 10.77.0.1; "
                   "do mpiexec --dry-run -H $name true | cut -d ' ' -f 1; done")
    assert done.stdout.split() == ["1", "1", "1", "prterun", "prterun"], done.stderr


def test_spawning_within_one_node(bulkhead, cluster):
    outliving = bulkhead.compile(ROOT / "tests/process/outliving.c")
    done = cluster(f"sbatch -Q -W -N1 -n4 -o out --wrap 'mpiexec -n 1 {outliving} 0' && cat out")
    assert lines(done) == ["the child has finished"]


@pytest.mark.parametrize("flags, hosts", [("-n 2", "n1 n1 n2 n2"), ("-n 1", "n1 n2")])
def test_two_jobs_share_an_allocation(cluster, tmp_path, flags, hosts):
    (tmp_path / "job").write_text(f"""
        meet() {{
            mpiexec --timeout 30 {flags} sh -c "hostname; touch $1; until [ -e $2 ]
                do sleep 0.02; done"
        }}
        meet first second &
        meet second first && wait $!""")
    assert lines(cluster("salloc -Q -N2 --ntasks-per-node=4 bash job")) == hosts.split()


@pytest.mark.parametrize("plugin", ["none", "pmi2", "pmix"])
def test_a_lone_program_in_an_interactive_shell(cluster, tmp_path, plugin):
    commands = ["$steps init describe finalize >alone",
                "mpiexec -n 2 $steps init describe finalize >pair",
                # These inherit the variables that name the shell's own server.
                "srun --overlap --mpi=none -n2 $steps init 2>step",
                "srun --overlap --mpi=none -n2 sh -c '$steps init; :' 2>>step",
                "srun --overlap --mpi=none -n1 $steps init describe finalize >>alone",
                *(f"srun --overlap --mpi={inner} -n2 $steps init describe finalize >>pair"
                  for inner in ("pmi2", "pmix"))]
    (tmp_path / "typed").write_text("; ".join(commands) + "; exit\n")
    cluster("mkfifo keyboard; exec <>keyboard; cat typed >keyboard; "
            f"timeout 30 script -qec 'srun --mpi={plugin} -N1 -n4 --pty sh' /dev/null")
    assert (tmp_path / "alone").read_text() == "0 of 1 app 0 on n1\n" * 2
    assert (tmp_path / "pair").read_text().count(" of 2 ") == 6
    assert (tmp_path / "step").read_text().count("Use srun --mpi=pmix") == 2


def test_an_abort_with_status_0_under_srun(cluster):
    done = cluster(f"{SRUN} $steps init barrier 3:abort=0 pause")
    assert (done.returncode, deaths(done)) == (0, {}), done.stderr


@pytest.mark.parametrize("flags, hosts", [
    ("", "n1 n1 n2 n2 n2"), ("-n 3", "n1 n1 n2"), ("--host n1,n2:2", "n1 n2 n2"),
    ("--host n2:2", "n2 n2")])
def test_a_heterogeneous_allocation(cluster, flags, hosts):
    done = cluster(f"salloc -Q -N1 -n2 -w n1 : -N1 -n3 -w n2 mpiexec {flags} "
                   "$steps init barrier describe finalize")
    assert sorted(done.stdout.splitlines()) == [
        f"{rank} of {len(hosts.split())} app 0 on {host}"
        for rank, host in enumerate(hosts.split())], done.stderr


@pytest.mark.parametrize("launcher", [
    *HAND_OVER.values(), SRUN, "prterun --allow-run-as-root --host n1,n2 -n 2 --bind-to none"])
def test_a_tool_that_a_rank_runs(bulkhead, cluster, launcher):
    program = bulkhead.compile("tests/launcher/runs_a_tool.c")
    done = cluster(f"{launcher} {program} old-environment && {launcher} {program} aborting")
    assert (done.returncode, done.stdout) == (0, "tool 0 of 1\n" * 2), done.stderr


def test_a_killed_rank(cluster, mpiexec):
    done = cluster(f"{mpiexec} --inject kill:rank=3,after=50ms "
                   "$steps init tolerate outlive=1 finalize")
    assert (done.returncode, deaths(done), survivors(done)) == (0, {3: KILLED}, [0, 1, 2, 4, 5])


def test_exit_statuses(cluster, mpiexec):
    done = cluster("; ".join(f"{mpiexec} {job}; echo $?" for job in [
        "$steps init 4:abort=7 pause", "$steps init 4:raise=9 finalize", "$steps 4:exit=3 init",
        "$steps init finalize 5:exit=6", "no-such-program", "--timeout 10s $steps init receive=0"]))
    assert done.stdout.split() == ["7", "137", "3", "6", "127", "124"], done.stderr
    assert re.search(r"rank 5 on n3 .* waits in MPI_Recv", done.stderr)


def test_nothing_is_left_after_sigkill(cluster, mpiexec):
    done = cluster(f"""
        exec 3< <({mpiexec.replace("mpiexec", "sh -c 'echo $$; exec mpiexec $*' -")} \
                  $steps init pid pause)
        read -r launcher <&3; ranks=$(head -6 <&3); kill -9 $launcher
        for rank in $ranks; do
            timeout 30 tail -s 0.05 --pid $rank -f /dev/null && echo gone
        done""")
    assert done.stdout.split() == ["gone"] * 6, done.stderr


@pytest.mark.parametrize("fault, node, left", [
    ("kill-node", "n2", [0, 1, 4, 5]), ("kill-node", "n1", [2, 3, 4, 5]),
    ("cut-node", "n3", [0, 1, 2, 3])])
def test_a_lost_node(cluster, fault, node, left):
    done = cluster(f"""set -o pipefail
        {HAND_OVER["srun"]} $steps init tolerate barrier 0:pid outlive=2 finalize |
            {{ read -r; {fault} {node}; cat; }}""")
    assert (done.returncode, survivors(done)) == (0, left), done.stderr
    assert set(deaths(done)) == set(range(6)) - set(left)


def test_the_batch_script_with_the_solver(bulkhead, cluster):
    solver = bulkhead.compile(ROOT / "examples/solver.c", "-O2")
    done = cluster(f"sbatch -Q --wait -o out -e err {ROOT}/examples/solver.sbatch --inject "
                   f"kill:node=1,call=MPIX_Comm_agree,nth=2 {solver} 24 && cat out && cat err >&2")
    assert (done.returncode, deaths(done)) == (0, {2: KILLED, 3: KILLED}), done.stderr
    assert done.stdout == bulkhead.mpiexec(solver, 24).stdout != ""


@pytest.mark.parametrize("launcher", [
    SRUN, "prterun --allow-run-as-root --host n1:2,n2:2,n3:2 -n 6 --bind-to none "
          "--runtime-options recoverable,notifyerrors -x BULKHEAD_INJECT"], ids=["srun", "prterun"])
def test_without_mpiexec(cluster, launcher):
    done = cluster(f"BULKHEAD_INJECT=kill:rank=0,after=50ms {launcher} "
                   "$steps init tolerate outlive=1 finalize; "
                   f"BULKHEAD_INJECT= {launcher} $steps init 3:abort=7 pause; echo aborted")
    assert survivors(done) == [1, 2, 3, 4, 5], done.stderr
    assert len(re.findall(r"rank 0 on n1.* ended without finalizing at", done.stderr)) == 1
    assert done.stdout.endswith("aborted\n") and "rank 3 on n2" in done.stderr


@pytest.mark.parametrize("launcher", [
    *HAND_OVER.values(), SRUN, "prterun --allow-run-as-root --host n1:2,n2:2,n3:2 -n 6 "
    "--bind-to none --runtime-options recoverable,notifyerrors"],
    ids=["mpiexec-srun", "mpiexec-prterun", "srun", "prterun"])
def test_only_a_program_that_recovers_outlives_a_death(bulkhead, cluster, launcher):
    unaware = bulkhead.compile("tests/launcher/unaware.c")
    done = cluster(f"{launcher} {unaware} compute; echo $?; {launcher} {unaware} call >called; "
                   "grep -c survived called")
    status, survivors = done.stdout.split()[-2:]
    assert status == "137" if "mpiexec" in launcher else status != "0", done.stderr
    assert "rank 1 on n1 has died and the program uses no recovery function" in done.stderr
    assert survivors == "5", done.stderr


def test_slurm_cannot_spawn(cluster):
    done = cluster(f"{SRUN} $steps init spawn")
    assert "Slurm cannot start new processes" in done.stderr and done.returncode != 0
    assert "MPI_Comm_spawn failed with MPI_ERR_SPAWN" in done.stderr


def test_mpiexec_waits_for_children_that_prterun_started(bulkhead, cluster):
    outliving = bulkhead.compile(ROOT / "tests/process/outliving.c")
    done = cluster(f"mpiexec --host n1:1,n2:1 -n 1 {outliving} 3")
    assert (done.returncode, done.stdout) == (0, "the child has finished\n"), done.stderr


def test_children_that_prterun_started_count_for_the_status(bulkhead, cluster):
    outliving = bulkhead.compile(ROOT / "tests/process/outliving.c")
    replace = bulkhead.compile(ROOT / "tests/process/replace.c")
    done = cluster(f"CHILD_STATUS=6 mpiexec --host n1:1,n2:1 -n 1 {outliving} 0; echo $?; "
                   f"mpiexec --host n1:2,n2:1 {replace} 4 9; echo $?")
    assert done.stdout == "the child has finished\n6\n" + "whole after 4 rounds\n" * 3 + "0\n", (
        done.stderr)


def test_replacing_ranks_under_prterun(bulkhead, cluster):
    replace = bulkhead.compile(ROOT / "tests/process/replace.c")
    done = cluster("prterun --allow-run-as-root --host n1:4,n2:4 -n 3 --map-by node --bind-to none "
                   "--runtime-options recoverable,notifyerrors "
                   f"{replace} 4 9")
    assert done.stdout == "whole after 4 rounds\n" * 3, done.stderr


def test_srun_refusals(cluster):
    done = cluster("srun --mpi=none -N3 $steps init describe; echo $?; "
                   f"BULKHEAD_QUORUM=most {SRUN} $steps init describe || echo failed")
    assert done.stdout == "1\nfailed\n"
    assert done.stderr.count("Use srun --mpi=pmix") == 1
    assert len(re.findall("^bulkhead: .*BULKHEAD_QUORUM", done.stderr, re.MULTILINE)) == 1
