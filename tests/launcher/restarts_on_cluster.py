"""Restarts, spare nodes and the life of a Slurm job, on private clusters. ci/slurm runs these."""
import re
from pathlib import Path

import pytest

from harness import ROOT
from launching import STEPS, plain_steps
from peers import find_prterun
from slurm_scripts import run_on_cluster

MPIEXEC = {"srun": "salloc -Q --no-kill -N4 --ntasks-per-node=2 mpiexec",
           "prterun": "mpiexec --host n1:2,n2:2,n3:2,n4:2"}
# The first attempt goes on until something ends it. The second says where it runs.
UNTIL_RESTARTED = "$steps init barrier 0:restart communicate=200000@0 describe finalize"
BATCH = "sbatch --parsable --no-kill --open-mode=append -o log --ntasks-per-node=2"
HELPERS = """
state() { scontrol show job $job | grep -oE 'JobState=\\S+|Restarts=\\S+' | xargs; }
is() { [[ $(state) == $1 ]]; }
# Slurm holds a requeued job back for two minutes.
release() { await is 'JobState=PENDING Restarts=1'; scontrol update JobId=$job StartTime=now; }
"""


@pytest.fixture
def cluster(bulkhead, tmp_path):
    def run(script, nodes=4, **variables):
        if "--host" in script:
            if not (prterun := find_prterun()):
                pytest.skip("prterun is not installed; it comes with conda-forge's openmpi")
            script = f"PATH+=:{Path(prterun).parent}\n{script}"
        return run_on_cluster(bulkhead, tmp_path, nodes, HELPERS + script,
                              steps=plain_steps(bulkhead), recovering=bulkhead.compile(STEPS),
                              PRTE_MCA_plm_ssh_agent="on",
                              **variables)
    return run


@pytest.fixture(params=sorted(MPIEXEC))
def mpiexec(request):
    return MPIEXEC[request.param]


def strike(command, fault):
    return (f"{command} &>log & job=$!; await grep 'restart 0' log; {fault}\n"
            "status=0; wait $job || status=$?; echo status $status")


def hosts(output):
    return [host for _, host in sorted(re.findall(r"^(\d) of \d app 0 on (\S+)", output, re.M))]


def test_deaths_and_own_failures(cluster, mpiexec):
    output = cluster("; ".join(f"{mpiexec} --restarts 1 $steps {steps} 2>>log && echo 0 || echo $?"
                               for steps in ["init 3:raise=9@0 barrier finalize",
                                             "5:raise=9@0 init finalize", "init 2:raise=9 pause",
                                             "init 4:abort=7 pause", "init finalize 1:exit=3"]))
    assert output.split()[:5] == ["0", "0", "137", "7", "3"], output
    assert output.count("restarting the job (") == 3


def test_each_attempt_reads_the_input(cluster, mpiexec):
    output = cluster(f"seq 5000 | {mpiexec} --restarts 1 $steps init 0:cat barrier 3:raise=9@0 "
                     "barrier finalize 2>/dev/null")
    assert output.split() == [str(number + 1) for number in range(5000)] * 2


@pytest.mark.parametrize("fault, node", [("kill-node", "n1"), ("kill-node", "n3"),
                                         ("cut-node", "n2")])
def test_a_spare_node_replaces_a_lost_one(cluster, mpiexec, fault, node):
    output = cluster(strike(f"{mpiexec} --restarts 1 --spare-nodes 1 {UNTIL_RESTARTED}",
                            f"{fault} {node}"))
    assert "status 0" in output and f"n4 replaces {node}" in output, output
    assert hosts(output) == "n1 n1 n2 n2 n3 n3".replace(node, "n4").split()


def test_the_ranks_of_a_node_that_is_cut_off_stop_before_the_restart(bulkhead, cluster, mpiexec,
                                                                     tmp_path):
    output = cluster(f"""
        ROUNDS=2000 {mpiexec} --restarts 1 --spare-nodes 1 $noting events &>log & job=$!
        await grep initialized events; cut-node n1
        await grep '^1 .*initialized' events; mend-node n1; wait $job
        none() {{ ! ps -C random_deaths -o stat= | grep -v Z; }}; await none""",
                     noting=bulkhead.compile("tests/launcher/random_deaths.c"))
    order = [line[0] for line in (tmp_path / "events").read_text().splitlines()]
    assert order == sorted(order) and set(order) == {"0", "1"}, output


@pytest.mark.parametrize("victim", ["$proxy", "$(ps -o ppid= -p $proxy)"], ids=["inner", "outer"])
def test_a_killed_proxy_leaves_nothing_running(cluster, mpiexec, victim):
    output = cluster("""
        echo '[[ $BULKHEAD_RESTART == 0 ]] || ! ps -p $(<daemon) || exit 9
              [[ $PMIX_RANK$BULKHEAD_RESTART != 30 ]] ||
                  { setsid sleep 1000 &>/dev/null & echo $! >daemon; echo $PPID >proxy; }
              "$@"; exit' >wrapper
        """ + strike(f"{mpiexec} --restarts 1 bash wrapper {UNTIL_RESTARTED}",
                     f"proxy=$(<proxy); kill -9 {victim}"))
    assert "status 0" in output and output.count("restarting the job (") == 1, output


def test_a_slow_exec_loses_no_node(bulkhead, cluster, mpiexec):
    output = cluster(f"LD_PRELOAD=$slow SLOW_PROGRAM=$steps SLOW_SECONDS=5 {mpiexec} --restarts 1 "
                     "--spare-nodes 1 $steps init 0:restart finalize 2>&1",
                     slow=bulkhead.compile("tests/launcher/slow_exec.c", "-shared", "-fPIC"))
    assert "restart 0" in output and "bulkhead:" not in output, output


def test_ranks_that_freeze_outside_mpi(cluster, mpiexec):
    output = cluster(f"{mpiexec} --restarts 2 $steps 3:raise=19@0 init finalize 4:raise=19@1 2>&1")
    assert output.count("restarting the job (") == 2, output


def test_a_job_that_cannot_restart_leaves_all_ports_to_its_ranks(cluster):
    output = cluster(f"""
        job=$(BULKHEAD_TRANSPORTS=tcp BULKHEAD_PORTS=20000-20001 {BATCH} -N2 --wrap \\
              'mpiexec $steps init barrier describe finalize')
        await is 'JobState=[CF]*ED Restarts=0'""")
    assert hosts(output) == "n1 n1 n2 n2".split(), output


def test_later_commands_run_on_the_nodes_that_are_left(cluster):
    (first, *later) = cluster(f"""
        cat >script <<'END'
            mpiexec --restarts 1 --spare-nodes 1 {UNTIL_RESTARTED}
            for flags in '' '-n 6' '--restarts 1 --spare-nodes 1'; do
                echo next; mpiexec $flags $steps init describe finalize
            done
            echo next; srun -N3 -n6 --overlap --mpi=pmix $steps init describe finalize\nEND
        """ + strike("salloc -Q --no-kill -N4 --ntasks-per-node=2 bash -e script",
                     "kill-node n2")).split("next\n")
    assert "status 0" in first, [first, *later]
    assert [hosts(each) for each in later] == ["n1 n1 n3 n3 n4 n4".split()] * 4, later


def test_a_node_that_is_lost_before_the_launch(cluster, mpiexec):
    launch = mpiexec.replace("mpiexec", "bash -c 'cut-node n2; exec mpiexec \"$@\"' -")
    output = cluster(f"{launch} --restarts 1 --spare-nodes 1 $steps init describe finalize &>log")
    assert hosts(output) == "n1 n1 n4 n4 n3 n3".split(), output


def test_a_sound_node_whose_first_probe_fails_is_kept(cluster, tmp_path):
    # The first attempt hangs, and so hears of no node. n2 fails each probe, and n3 only one.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/prterun").write_text(f"""#!/bin/bash
        case "$*" in
        *--host\\ n2*true) exit 1 ;;
        *--host\\ n3*true) ! mkdir probed; exit ;;
        *true) exit 0 ;;
        esac
        ! mkdir attempted 2>/dev/null || exec sleep 100
        exec {find_prterun()} "$@"
        """)
    (tmp_path / "bin/prterun").chmod(0o755)
    output = cluster("PATH=$PWD/bin:$PATH mpiexec --host n1,n2,n3,n4,n5 --restarts 1 "
                     "--spare-nodes 2 $steps init describe finalize &>log", nodes=5)
    assert hosts(output) == ["n1", "n4", "n3"], output


def test_with_no_spare_node_the_job_stops(cluster, mpiexec):
    output = cluster(strike(f"{mpiexec} --restarts 3 {UNTIL_RESTARTED}", "kill-node n2"))
    assert "status 1" in output and "no spare node is left for n2" in output, output


def test_fewer_ranks_where_that_is_allowed(cluster, mpiexec):
    output = cluster(strike(f"{mpiexec} --restarts 3 --min-ranks 6 {UNTIL_RESTARTED}",
                            "kill-node n2"))
    assert "status 0" in output and hosts(output) == "n1 n1 n3 n3 n4 n4".split(), output


def test_a_frozen_node_of_ranks_keeps_its_place(cluster, mpiexec):
    output = cluster(f"{mpiexec} --restarts 1 --spare-nodes 1 --inject hang:node=1,after=100ms "
                     f"{UNTIL_RESTARTED} &>log")
    assert hosts(output) == "n1 n1 n2 n2 n3 n3".split(), output


def test_an_outage_of_the_whole_network_loses_no_node(cluster):
    every = "for node in n1 n2 n3 n4; do {}-node $node; done"
    output = cluster(strike(
        f"{MPIEXEC['srun']} --restarts 1 $steps init barrier 0:restart communicate=9000 finalize",
        f"{every.format('cut')}; sleep 5; {every.format('mend')}"))
    assert "status 0" in output and "counts as lost" not in output, output


@pytest.mark.parametrize("flags, steps", [
    ("--restarts 1 --spare-nodes 1 $steps", "communicate=200000@0 0:restart communicate=25000"),
    ("$recovering", "tolerate outlive=2 sleep=25000")], ids=["restarted", "shrunk"])
def test_a_lost_node_boots_again(cluster, flags, steps):
    output = cluster(strike(
        f"{MPIEXEC['srun']} {flags} init barrier 0:restart {steps} finalize",
        "kill-node n3; await grep -E 'restart 1|is one of' log; sleep 2; boot-node n3"),
        CLUSTER_SLURM_CONF="SlurmdTimeout=300\nReturnToService=1")
    assert "status 0" in output, output


@pytest.mark.parametrize("flags, end", [("--requeue", "JobState=PENDING Restarts=1"),
                                        ("--no-requeue", "JobState=CANCELLED Restarts=0")])
@pytest.mark.parametrize("restarts", [0, 1])
def test_losing_the_batch_node_ends_the_job(cluster, flags, end, restarts):
    cluster(f"""
        job=$({BATCH} -N3 {flags} --wrap 'mpiexec --restarts {restarts} {UNTIL_RESTARTED}')
        await grep 'restart 0' log; kill-node n1
        scontrol update nodename=n1 state=down reason=power
        await is '{end}'""")


@pytest.mark.parametrize("submit", [
    "-N1 -w n1 : --no-kill --ntasks-per-node=2 -N2 --wrap '{}'",
    "-N1 -w n1 --exclusive --wrap 'salloc -Q --no-kill -N2 --ntasks-per-node=2 {}'"],
    ids=["heterogeneous", "salloc"])
def test_a_silent_mpiexec_is_no_lost_batch_node(cluster, submit):
    command = "mpiexec $steps init barrier 0:restart communicate=12000 0:describe finalize"
    output = cluster(f"""
        job=$({BATCH} --requeue {submit.format(command)})
        await grep 'restart 0' log; launcher=$(pgrep -of '^mpiexec /')
        kill -STOP $launcher; sleep 8; kill -CONT $launcher
        ended() {{ [[ -z $(squeue -h -t running,completing) ]]; }}; await ended; state""")
    assert "0 of " in output and "Restarts=1" not in output and "CANCEL" not in output, output


def test_a_job_without_nodes_is_requeued(cluster):
    output = cluster(f"""
        job=$({BATCH} -N3 --requeue --wrap 'mpiexec --requeue $steps init barrier 0:restart \\
              communicate=$((SLURM_RESTART_COUNT ? 0 : 200000)) describe finalize && echo finished')
        await grep 'restart 0' log; kill-node n2
        await grep 'back in the queue' log; scontrol update nodename=n2 state=down reason=power
        release; await is 'JobState=COMPLETED Restarts=1'""")
    assert output.count("finished") == 1 and "n2" not in hosts(output), output


def test_the_kit_saves_before_the_time_limit(bulkhead, cluster):
    output = cluster(f"""
        job=$({BATCH} -N2 --requeue --time=1 --wrap \\
              'mpiexec --requeue --requeue-margin 50s $heat --side 32 --steps 100000000 \\
               --directory d')
        release; await grep -i resum log; scancel $job""",
                     heat=bulkhead.compile(ROOT / "examples/heat.c", "-O2"))
    assert "asked to save" in output and "has not saved" not in output, output


def test_status_by_job_id(cluster):
    output = cluster(f"""
        job=$({BATCH} -N4 --wrap 'mpiexec --restarts 2 --spare-nodes 1 $steps init 3:pause barrier')
        waits() {{ bulkhead-status $job | grep -q straggler; }}; await waits
        bulkhead-status --job=$job; bulkhead-status 999 2>&1 || echo refused""")
    for text in ["Spare nodes: 1 of 1 left (n4)", "Restarts: 0 made, 2 left", "no job 999",
                 "the straggler is rank 3 on n2", "refused"]:
        assert text in output, output


def test_slurm_is_told_that_one_ranks_memory_kill_leaves_the_step(cluster):
    assert cluster(f"{MPIEXEC['srun']} -n 1 printenv SLURM_OOM_KILL_STEP") == "0\n"
