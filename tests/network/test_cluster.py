"""The solver on three test hosts, under real Slurm and PRRTE, while things are done to them."""
import os
import re

import pytest

from harness import ROOT, TESTS
from peers import find_prterun
from slurm_scripts import run_on_cluster

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="ci/cluster needs root")

SIDE = 14
SRUN = "srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 -N3"
UCX = {"BULKHEAD_TRANSPORTS": "shm,ucx", "UCX_NET_DEVICES": "eth0"}
# The cluster has its own process ids, so this finds no other job's solver.
RANKS_ON = "$(pgrep -x solver --ns $(cat /run/cluster/{}.holder) --nslist net)"
# The launcher is not waited for: it does not return after a lost node.
SCENARIO = """
{prepare}
{launch} >>"$LOG" 2>&1 &
until grep -q ' strikes \\|^bulkhead: ' "$LOG" && [[ ! $(ps -C solver -o s= | grep -v Z) ]]; do
    ((SECONDS < 90)) || {{ echo "still running:"; ps -C solver -o pid,s,cmd; exit 1; }}
    sleep 0.05
done
"""


@pytest.fixture(scope="module")
def solver(bulkhead):
    return bulkhead.compile("examples/solver.c", "-O2", TESTS / "network/saboteur.c")


@pytest.fixture(scope="module")
def answer(bulkhead):
    return bulkhead.run(bulkhead.compile("examples/solver.c", "-O2"), SIDE).stdout.strip()


@pytest.fixture
def solve(bulkhead, solver, tmp_path):
    """Gives the job's output once all its processes have ended."""

    def run(saboteur, sabotage, per_node=2, env=None, prepare="", launch=None, slurm=True):
        log = tmp_path / "log"
        log.touch()
        launch = launch or f"{SRUN} --ntasks-per-node={per_node} {{}}"
        script = SCENARIO.format(prepare=prepare, launch=launch.format(f"{solver} {SIDE}"))
        done = bulkhead.run(
            ROOT / "ci/cluster", *([] if slurm else ["--no-slurm"]), "bash", "-ec", script,
            cwd=tmp_path, timeout=300,
            env={"LOG": str(log), "SABOTEUR": str(saboteur), "SABOTAGE": sabotage,
                 "BULKHEAD_TRANSPORTS": "auto", "BULKHEAD_FAILURE_TIMEOUT": "1s", **(env or {})})
        output = log.read_text()
        print(output)
        assert done.returncode == 0, done.stdout + done.stderr
        return output

    return run


def ranks_that(event, output):
    return {int(rank) for rank in re.findall(rf"^rank (\d+) {event} at", output, re.MULTILINE)}


def check_survivors(output, answer, survivors, size=6):
    assert answer in output.splitlines()
    assert ranks_that("finalized", output) == set(survivors)
    assert ranks_that("shrinks", output) >= (set(survivors) if len(survivors) < size else set())
    assert len(survivors) < size or "bulkhead:" not in output


@pytest.mark.parametrize("env", [{}, UCX], ids=["tcp", "ucx"])
def test_killed_rank(solve, answer, env):
    # With no timeout, only a kernel's word can tell of it.
    output = solve(3, "kill -KILL $PPID", env={**env, "BULKHEAD_FAILURE_TIMEOUT": "off"})
    check_survivors(output, answer, [0, 1, 2, 4, 5])


@pytest.mark.parametrize("node, survivors, env", [
    ("n2", [0, 1, 4, 5], {}), ("n1", [2, 3, 4, 5], {}), ("n2", [0, 1, 4, 5], UCX),
], ids=["tcp", "node of rank 0", "ucx"])
def test_powered_off_node(solve, answer, node, survivors, env):
    output = solve(5, f"kill-node {node}", env=env)
    check_survivors(output, answer, survivors)
    assert output.count(f" on {node} fell silent") == 2


def test_powered_off_node_in_a_batch_job(solve, answer):
    launch = f"sbatch --no-kill -N3 --ntasks-per-node=2 --wrap '{SRUN} {{}}'"
    check_survivors(solve(0, "kill-node n3", launch=launch), answer, [0, 1, 2, 3])


def test_cut_off_node_pauses_and_then_learns_that_it_has_lost(solve, answer):
    sabotage = """cut-node n3
        (until grep -q finalized "$LOG" && grep -q "Too few" "$LOG"; do sleep 0.05; done
         mend-node n3) &"""
    output = solve(0, sabotage)
    check_survivors(output, answer, [0, 1, 2, 3])
    assert re.search(r"on n3: Too few nodes answer.* the silent is n[12]\.", output)
    assert re.search(r"on n3 .*stops because .* on n[12] \(10\.77\.0\.[12],", output)


def test_frozen_node_stops_when_it_wakes(solve, answer):
    sabotage = f"""frozen={RANKS_ON.format("n2")}; kill -STOP $frozen
        (until grep -q shrinks "$LOG"; do sleep 0.05; done; kill -CONT $frozen) &"""
    output = solve(0, sabotage, per_node=1)
    check_survivors(output, answer, [0, 2], size=3)
    assert re.search("rank 1 on n2 .*has been declared failed", output)
    assert "[warn]" not in output


@pytest.mark.parametrize("quorum", ["auto", "strict"])
def test_one_survivor_goes_on_alone(solve, answer, quorum):
    sabotage = f"kill -KILL {RANKS_ON.format('n1')} {RANKS_ON.format('n2')}"
    output = solve(2, sabotage, per_node=1, env={"BULKHEAD_QUORUM": quorum})
    check_survivors(output, answer, [2], size=3)


def test_no_alarm_while_a_rank_computes_or_the_job_is_suspended(solve, answer):
    sabotage = "sleep 1.5; all=$(pgrep -x solver); kill -STOP $all; sleep 1.5; kill -CONT $all"
    check_survivors(solve(1, sabotage, per_node=1), answer, [0, 1, 2], size=3)


def test_ipv6_beside_addresses_that_lead_nowhere(solve, answer):
    prepare = """for i in 1 2 3; do
        on n$i "ip address add fd77::$i/64 dev eth0 nodad
            ip address add 172.17.0.1/16 dev eth0; ip address add 10.$i.0.1/24 dev eth0"
    done"""
    sabotage = "ss -Htnp | grep solver >>$LOG"
    output = solve(0, sabotage, per_node=1, prepare=prepare,
                   env={"BULKHEAD_EXCLUDE_INTERFACES": "10.77.0.0/24"})
    check_survivors(output, answer, [0, 1, 2], size=3)
    assert re.search(r"\[fd77::1\]:\d+ +\[fd77::2\]:\d+", output)


def test_firewalled_peer_is_named(solve):
    prepare = "for n in n1 n2; do on $n ip rule add ipproto tcp dport 20000-20009 prohibit; done"
    output = solve(0, "true", per_node=1, prepare=prepare, env={"BULKHEAD_PORTS": "20000-20009"})
    assert re.search(r"Rank \d on n\d cannot be reached over TCP at 10\.77\.0\.\d port 2000\d",
                     output)


def test_killed_rank_under_prterun(solve, answer):
    prterun = find_prterun()
    if not prterun:
        pytest.skip("no prterun; it comes with conda-forge's openmpi")
    launch = (f"{prterun} --prtemca plm_ssh_agent on --host n1:2,n2:2,n3:2 -n 6 --bind-to none "
              "--runtime-options recoverable,notifyerrors {}")
    output = solve(3, "kill -KILL $PPID", launch=launch, slurm=False,
                   env={"PRTE_ALLOW_RUN_AS_ROOT": "1", "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM": "1"})
    check_survivors(output, answer, [0, 1, 2, 4, 5])


def test_tcp_beside_rdma_hardware_warns_once(solve, answer):
    # A device that the kernel seems to list, and that UCX cannot use.
    prepare = """for n in n1 n2 n3; do on $n 'cp -a /sys/class/net $TMPDIR
        mount -t tmpfs tmpfs /sys/class; cp -a $TMPDIR/net /sys/class
        mkdir -p /sys/class/infiniband/mlx5_0'; done"""
    output = solve(0, "true", prepare=prepare)
    assert output.count("has RDMA hardware, but uses TCP") == 1
    assert answer in output.splitlines()


def test_hosts_without_a_network_transport_are_refused(solve):
    output = solve(0, "true", per_node=1, env={"BULKHEAD_TRANSPORTS": "shm"})
    assert re.search(r"No transport reaches rank \d on n\d", output)


def test_a_rank_without_unix_sockets_in_a_job_of_two_hosts(bulkhead, tmp_path):
    output = run_on_cluster(
        bulkhead, tmp_path, 2, "srun --mpi=pmix --no-kill -N2 -n4 -O $program exits",
        program=bulkhead.compile("tests/engine/isolated.c"), NO_SOCKET=1)
    assert output == "1 1 2 2 share, 3 left\n"
