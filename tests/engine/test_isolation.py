"""Ranks of one machine, each in a sandbox of its own. ci/namespaces runs all programs that way."""
import contextlib
import ctypes
import os
import re
import signal
import subprocess
import sys
import time

import pytest

USER = ["unshare", "--map-current-user"]
FIRST_PROCESS = [*USER, "--pid", "--fork", "--kill-child"]
CONTAINER = [*FIRST_PROCESS, "--mount-proc"]
WITH_INIT = [*CONTAINER, "sh", "-c", '"$@"; exit', "sh"]
NOT_DUMPABLE = ["env", "NOT_DUMPABLE=1"]
if os.geteuid() == 0:
    NOT_DUMPABLE += ["setpriv", "--bounding-set", "-all", "--inh-caps", "-all"]
# It closes the descriptors that it has inherited.
PYTHON = [sys.executable, "-c", "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"]
SANDBOXES = {"user": USER, "first process": CONTAINER, "outer /proc": FIRST_PROCESS,
             "with init": WITH_INIT, "not dumpable": NOT_DUMPABLE}
# With this, only a prompt detector ends a test in time.
PATIENT = ["--failure-timeout", "100s", "--timeout", "50s"]
IMPATIENT = ["--failure-timeout", "500ms", "--timeout", "50s"]


@pytest.fixture
def program(bulkhead):
    if not bulkhead.has_namespaces():
        pytest.skip("needs user namespaces")
    return bulkhead.compile("tests/engine/isolated.c")


def run(bulkhead, *arguments, **variables):
    env = {"BULKHEAD_TRANSPORTS": "auto", "BULKHEAD_SINGLE_COPY": "on", **variables}
    done = bulkhead.mpiexec(*arguments, env=env)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_memory_is_shared_and_a_death_is_found(bulkhead, program, sandbox):
    done = run(bulkhead, *PATIENT, "-n", 3, "setarch", "-R", *SANDBOXES[sandbox], program, "exits")
    assert done.stdout == "3 3 3 share, 2 left\n"


def test_only_some_ranks_are_in_containers(bulkhead, program):
    done = run(bulkhead, *IMPATIENT, "-n", 2, program, "stops", ":", "-n", 2, *WITH_INIT, program,
               "stops")
    assert done.stdout == "4 4 4 4 share, 3 left\n"


@pytest.mark.parametrize("sandbox", ["user", "with init", "not dumpable"])
def test_a_silent_rank_is_killed_and_no_other(bulkhead, program, sandbox):
    done = run(bulkhead, *IMPATIENT, "-n", 3, *SANDBOXES[sandbox], program, "stops")
    assert done.stdout == "3 3 3 share, 2 left\n"


def test_a_silent_first_process_is_ended(bulkhead, program):
    command = [bulkhead.prefix / "bin/mpiexec", *IMPATIENT, "--transports", "auto", "-n", "3",
               *FIRST_PROCESS, program, "is_stopped"]
    with subprocess.Popen(command, env=bulkhead.env, stdout=subprocess.PIPE, text=True) as job:
        os.kill(int(job.stdout.readline().removeprefix("stop ")), signal.SIGSTOP)
        assert job.stdout.read() == "3 3 3 share, 2 left\n"
    assert job.returncode == 0


@pytest.mark.parametrize("action, limits", [("kill", PATIENT), ("hang", IMPATIENT)])
def test_injection_reaches_a_first_process(bulkhead, program, action, limits):
    done = run(bulkhead, *limits, "--inject", f"{action}:rank=2,call=MPI_Barrier", "-n", 3,
               *CONTAINER, program, "none")
    assert done.stdout == "3 3 3 share, 2 left\n"
    assert ("fell silent" in done.stderr) == (action == "hang")


def test_a_first_process_that_cannot_end_itself_is_killed(bulkhead, program):
    done = bulkhead.mpiexec("--failure-timeout", "30ms", "--timeout", 50, "--transports", "auto",
                            "-n", 2, *CONTAINER, program, "lacks_a_page")
    if "forbids userfaultfd" in done.stdout + done.stderr:
        pytest.skip("needs userfaultfd")
    assert (done.returncode, done.stdout) == (0, "2 2 share, 1 left\n"), done.stderr


@contextlib.contextmanager
def paused_job(bulkhead, ranks, *arguments, **variables):
    """Gives mpiexec and the pids of the ranks after the first. None may be lost."""
    command = [bulkhead.prefix / "bin/mpiexec", *IMPATIENT, "--transports", "auto", *arguments]
    with subprocess.Popen(map(str, command), env={**bulkhead.env, **variables}, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        try:
            yield job, [int(job.stdout.readline().removeprefix("stop ")) for _ in range(ranks - 1)]
            assert job.communicate(timeout=60)[0].endswith(f"share, {ranks} left\n")
        finally:
            job.kill()
    assert job.returncode == 0


def test_suspending_the_job_stops_first_processes_too(bulkhead, program):
    with paused_job(bulkhead, 2, "-n", 1, program, "pauses", ":", "-n", 1, *FIRST_PROCESS, program,
                    "pauses") as (job, _):
        job.send_signal(signal.SIGTSTP)
        time.sleep(1.5)  # Three failure timeouts.
        job.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("ranks, sandbox, variables", [
    (19, FIRST_PROCESS, {}), (2, [], {"NO_DESCRIPTORS": "1"})], ids=["many", "no descriptors"])
def test_ranks_in_a_debugger_are_spared(bulkhead, program, ranks, sandbox, variables):
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    ptrace = ctypes.CDLL(None).ptrace
    with paused_job(bulkhead, ranks, "-n", ranks, *sandbox, program, "pauses",
                    **variables) as (_, pids):
        threads = [int(thread) for pid in pids for thread in os.listdir(f"/proc/{pid}/task")]
        for thread in threads:
            if ptrace(seize, thread, None, None) != 0:
                pytest.skip("needs ptrace")
            assert ptrace(interrupt, thread, None, None) == 0
            os.waitpid(thread, any_thread)
        time.sleep(1.5)  # Three failure timeouts.
        for thread in threads:
            if ptrace(detach, thread, None, None) != 0:
                os.waitpid(thread, any_thread)  # It has been killed.


def test_mpiexec_hears_from_a_container_that_closes_descriptors(bulkhead, program):
    done = run(bulkhead, *PATIENT, "-n", 2, *CONTAINER, *PYTHON, program, "exits")
    # Without reports it would take the rank's end for success, and say nothing.
    pid = re.search(r"rank 1 on \S+ \(pid (\d+)\) died below its wrapper", done.stderr)[1]
    assert int(pid) > 2


@pytest.mark.parametrize("forbidden, ranks, sharers", [
    ("NO_SOCKET", "0", "1 3 3 3"), ("NO_SOCKET", "13", "2 1 2 1"), ("NO_SOCKET", "0123", "1 1 1 1"),
    ("NO_SOCKETPAIR", "3", "3 3 3 1")])
def test_the_network_serves_where_no_descriptor_passes(bulkhead, program, forbidden, ranks,
                                                       sharers):
    done = run(bulkhead, *PATIENT, "-n", 4, program, "exits", **{forbidden: ranks})
    assert done.stdout == f"{sharers} share, 3 left\n"
    assert done.stderr.count("uses the network, which is slower") == 1


@pytest.mark.parametrize("apart, sharers", [("1", "2 1 2"), ("0", "1 2 2"), ("012", "1 1 1")])
def test_a_spawned_job_agrees_on_which_ranks_are_apart(bulkhead, program, apart, sharers):
    done = run(bulkhead, *PATIENT, "-n", 3, program, "spawns", NO_SOCKET=apart)
    assert done.stdout == f"{sharers} share, 3 left\n"


def test_injection_into_a_node_takes_its_ranks_that_are_apart(bulkhead, program):
    done = bulkhead.mpiexec(*PATIENT, "--transports", "auto", "--inject",
                            "kill:node=0,call=MPI_Sendrecv", "-n", 3, program, "none",
                            env={"NO_SOCKET": "1"})
    assert done.stderr.count("injected a fault") == 3, done.stderr


def test_with_neither_sockets_nor_network_the_start_fails(bulkhead, program):
    done = bulkhead.mpiexec(*PATIENT, "--transports", "shm", "-n", 2, program, "none",
                            env={"NO_SOCKET": "1"})
    assert done.returncode not in (0, 124) and "No transport reaches rank" in done.stderr
