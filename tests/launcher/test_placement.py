"""Host lists, and the commands that mpiexec would give srun and prterun."""
import os
import re
import socket

import pytest

from launching import STEPS, assert_refused, lines

# With no configuration, an srun that is installed would look for a cluster.
JOB = {"SLURM_JOB_ID": "7", "SLURM_CONF": "/dev/null"}
ALLOCATION = {**JOB, "SLURM_JOB_NUM_NODES": "3", "SLURM_TASKS_PER_NODE": "2(x2),1",
              "SLURM_JOB_CPUS_PER_NODE": "4(x3)"}


def plan(bulkhead, *flags, env=None):
    done = bulkhead.mpiexec("--dry-run", *flags, "true", env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("content", [
    b"n1:2\nn2:3\n",
    b"n1 slots=2\r\nn2 slots=3",
    b"\xef\xbb\xbf# two hosts\n\n  n1 : 2  # small\n\tn2\tSlots = 3 max_slots=8\n\n",
    b"n1\nn1\nn2\nn2\nn2\n",
    b"n1 2\rn2 3\r",
    b"head slots=0\nn1 max_slots=2\nn2:3 max-slots=3\nn3:0\n",
])
def test_host_files_as_people_type_them(bulkhead, tmp_path, content):
    (tmp_path / "hosts").write_bytes(content)
    assert " -n 5 --host n1:2,n2:3 " in plan(bulkhead, "--hostfile", tmp_path / "hosts")


@pytest.mark.parametrize("content, message", [
    (b"# nothing\n", "names no host"),
    (b"n1\nn2:many\n", 'line 2: cannot read "n2:many"'),
    (b"n1:0\n", "names no host with a slot"),
    (b"n1:-1\n", "line 1"),
    (b"n1 slots=4 max_slots=2\n", "more slots than max_slots"),
    (b"n1:\n", "line 1"),
    (b"n1 n2\n", "line 1"),
    (b"n1 slot=2\n", "line 1"),
    (b"-oProxyCommand\n", "line 1"),
    (b"n1;reboot\n", "line 1"),
    (b"fd00::2\n", "IPv6"),
    (b"n1:2 slots=4\n", "two different counts"),
    ("n1\n".encode("utf-16"), "UTF-8"),
])
def test_bad_host_files(bulkhead, tmp_path, content, message):
    (tmp_path / "hosts").write_bytes(content)
    assert_refused(bulkhead.mpiexec("--dry-run", "-f", tmp_path / "hosts", "true"), message)


@pytest.mark.parametrize("path, message", [
    ("/no/such/file", "No such file"), ("/", "directory"), ("/dev/zero", "larger than")])
def test_unreadable_host_files(bulkhead, path, message):
    assert_refused(bulkhead.mpiexec("--dry-run", "-f", path, "true"), path, message)


@pytest.mark.parametrize("flags, shares", [
    ("-n 3 -H n1:4,n2:4", "n1:3"),
    ("-n 7 -H n1:2,n2:2", "n1:4,n2:3"),
    ("-n 3 -H n1:4,n2:4 --map-by node", "n1:2,n2:1"),
    ("-ppn 3 -hosts n1,n2", "n1:3,n2:3"),
])
def test_shares(bulkhead, flags, shares):
    assert f" --host {shares} " in plan(bulkhead, *flags.split())


@pytest.mark.parametrize("content, flags, hosts", [
    ("a\nb\na\nb\n", "", "a,b,a,b"),
    ("a\u00a0slots=2\u00a0\n\u00a0\nb:1 slots=1\n", "", "a,a,b"),
    ("a:2\nb\na\n", "-n 7", "a,a,b,a,a,a,b"),
    ("a\nb\na\nb\n", "-ppn 3", "a,a,a,b,b,b"),
    ("a\nb\nc\na\nb\nc\n", "--restarts 1 --spare-nodes 1", "a,b,a,b"),
    ("a slots=1 max_slots=2\nb slots=1\n", "-n 6", "a,a,b,b,b,b"),
    ("a max_slots=1\nb\n", "-n 4 --map-by node", "a,b,b,b"),
    ("a max_slots=1\nb\n", "-ppn 2", "a,b,b"),
    ("a max_slots=2\nb\n", "-n 3 true : -H a", "a,b,b,a"),
])
def test_the_order_and_limits_of_a_host_file(bulkhead, tmp_path, content, flags, hosts):
    (tmp_path / "hosts").write_text(content)
    command = plan(bulkhead, "-f", tmp_path / "hosts", *flags.split(), env=ALLOCATION)
    assert f" --nodelist={hosts} " in command


def test_prterun_is_told_an_order_that_shares_cannot_give(bulkhead):
    assert " --host a,b,a --map-by seq:" in plan(bulkhead, "-H", "a,b,a")


def test_more_ranks_than_max_slots_are_refused(bulkhead, tmp_path):
    (tmp_path / "hosts").write_text("localhost slots=1 max_slots=2\n")
    done = bulkhead.mpiexec("-f", tmp_path / "hosts", "-n", 3, "echo", "started")
    assert_refused(done, "room for 2 of 3 ranks")


def test_other_hosts_never_quietly_become_this_one(bulkhead):
    done = bulkhead.mpiexec("--host", "n1,n2", "/bin/echo", "started", env={"PATH": "/nowhere"})
    assert_refused(done, "prterun", status=127)
    done = bulkhead.mpiexec("/bin/echo", "started", env={**ALLOCATION, "PATH": "/nowhere"})
    assert_refused(done, "srun", status=127)


def test_an_allocation_hands_over_to_srun(bulkhead):
    command = plan(bulkhead, env=ALLOCATION)
    assert command.startswith("srun --mpi=pmix --no-kill --kill-on-bad-exit=0 --wait=0 ")
    assert " --ntasks=5 " in command and "--overcommit" not in command
    assert "--overcommit" in plan(bulkhead, "-n", 13, env=ALLOCATION)
    assert "--nodelist=n2,n2,n1 " in plan(bulkhead, "-H", "n2:2,n1", env=ALLOCATION)
    assert plan(bulkhead, "--launcher", "local", env=ALLOCATION) == "1 ranks on this machine\n"


def test_steps_share_the_allocation_unless_asked_not_to(bulkhead):
    assert " --overlap " in plan(bulkhead, env=ALLOCATION)
    assert "--overlap" not in plan(bulkhead, "--launcher-arg", "--exact", env=ALLOCATION)


ONE_NODE = {**JOB, "SLURM_JOB_NUM_NODES": "1", "SLURM_TASKS_PER_NODE": "3",
            "SLURM_JOB_CPUS_PER_NODE": "1", "SLURM_JOB_NODELIST": "n1", "SLURMD_NODENAME": "n1",
            "SLURM_LOCALID": "0", "SLURM_PROCID": "0"}


def test_within_one_node_mpiexec_starts_the_ranks(bulkhead):
    done = bulkhead.mpiexec("sh", "-c", "echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NTASKS",
                            env=ONE_NODE)
    assert lines(done) == ["0 0 3", "1 1 3", "2 2 3"]
    assert plan(bulkhead, "-H", "n1:2", env=ONE_NODE) == "2 ranks on this machine\n"


@pytest.mark.parametrize("flags, variables", [
    ("--launcher srun", {}), ("--launcher-arg --mem=1G", {}), ("-H n2", {}),
    ("", {"SLURMD_NODENAME": ""}), ("", {"SLURMD_NODENAME": "n2"}),
    ("", {"SLURM_GPUS_PER_TASK": "1"})])
def test_one_node_may_still_need_srun(bulkhead, flags, variables):
    assert plan(bulkhead, *flags.split(), env={**ONE_NODE, **variables}).startswith("srun ")


@pytest.mark.skipif(os.cpu_count() == 1, reason="one CPU only")
def test_a_shell_that_is_bound_to_part_of_the_node_needs_srun(bulkhead):
    done = bulkhead.mpiexec("--dry-run", "true", env={**ONE_NODE, "SLURM_JOB_CPUS_PER_NODE": "2"},
                            preexec_fn=lambda: os.sched_setaffinity(
                                0, {min(os.sched_getaffinity(0))}))
    assert done.stdout.startswith("srun ")


@pytest.mark.parametrize("size, rank, message", [
    ("SLURM_STEP_NUM_TASKS", "SLURM_PROCID", "--mpi=pmix"), ("PMI_SIZE", "PMI_RANK", "mpiexec")])
def test_several_tasks_without_pmix_are_refused(bulkhead, size, rank, message):
    command = [bulkhead.compile(STEPS), "init", "describe", "finalize"]
    assert_refused(bulkhead.run(*command, env={size: "2", rank: "0"}), message)
    second = bulkhead.run(*command, env={size: "2", rank: "1"})
    assert (second.returncode, second.stdout, second.stderr) == (1, "", "")
    assert bulkhead.run(*command, env={size: "1", rank: "0"}).returncode == 0


@pytest.mark.parametrize("line, hosts", [
    ("-n 1 -host n1 true : -n 3 -host n2", "n1,n2,n2,n2"),
    ("-host n2:2 true : -host n1:2 true : -host n2", "n2,n2,n1,n1,n2"),
    ("-n 1 -H n1:2,n2:2 true : -host n3 true : -n 3", "n1,n3,n1,n2,n2"),
    ("--map-by node -n 3 -H n1,n2 true : -n 3 -H n3,n1", "n1,n2,n1,n3,n1,n3"),
    ("-ppn 2 -H n1 true : -H n2,n3", "n1,n1,n2,n2,n3,n3"),
])
def test_each_program_has_its_own_hosts(bulkhead, line, hosts):
    assert f" --host {hosts} --map-by seq:" in plan(bulkhead, *line.split())
    assert f" --nodelist={hosts} " in plan(bulkhead, *line.split(), env=ALLOCATION)


def test_a_program_without_hosts_is_not_put_on_another_programs(bulkhead):
    here = socket.gethostname()
    assert f" --host {here},{here},n2 " in plan(bulkhead, *"-n 2 true : -host n2".split())


COMPONENTS = {**JOB, "SLURM_HET_SIZE": "2",
              "SLURM_JOB_NUM_NODES_HET_GROUP_0": "1", "SLURM_TASKS_PER_NODE_HET_GROUP_0": "2",
              "SLURM_JOB_NUM_NODES_HET_GROUP_1": "2", "SLURM_TASKS_PER_NODE_HET_GROUP_1": "3(x2)"}


@pytest.mark.parametrize("flags, counts", [
    ("", [2, 6]), ("-n 1", [1]), ("-n 5", [2, 3]), ("-n 9", [3, 6]), ("-ppn 1", [1, 2]),
    ("true :", [2, 6])])
def test_a_heterogeneous_allocation_is_one_job(bulkhead, flags, counts):
    command = plan(bulkhead, *flags.split(), env=COMPONENTS)
    assert re.findall(r"--ntasks=(\d+) --het-group=(\d+)", command) == [
        (str(count), str(group)) for group, count in enumerate(counts)]


@pytest.fixture
def through_prterun(bulkhead, tmp_path):
    """A stand-in starts one rank with no variables but those of -x, and logs its arguments."""
    (tmp_path / "prterun").write_text("""#!/bin/bash
        echo "$*" >"$0.log"
        passed=()
        while [[ $1 != */mpiexec ]]; do [[ $1 == -x ]] && passed+=("$2=${!2}"); shift; done
        exec env -i HOSTNAME=far PMIX_RANK=0 "${passed[@]}" "$@"
        """)
    (tmp_path / "prterun").chmod(0o755)
    return lambda *words, env=(), **options: bulkhead.mpiexec(
        "--timeout", 60, "--host", "far", *words,
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}", **dict(env)}, **options)


def test_variables_reach_other_hosts_and_no_command_line(through_prterun, tmp_path):
    odd, long = "a;b\n*%41 $x", "/:" * 50000
    done = through_prterun("-x", "OWN=hidden", "printenv", "ODD", "LONG", "OWN", "HOSTNAME",
                           env={"ODD": odd, "LONG": long, "OWN": "no", "HOSTNAME": "near"})
    assert done.stdout == f"{odd}\n{long}\nhidden\nfar\n", done.stderr
    assert "hidden" not in (tmp_path / "prterun.log").read_text()


@pytest.mark.parametrize("length", [0, 1, 4000, 4001, 300000])
def test_paced_input_arrives_whole(through_prterun, length):
    text = ("0123456\0\n" * length)[:length]
    assert through_prterun("cat", input=text).stdout == text
    assert through_prterun("true", input=text).returncode == 0
