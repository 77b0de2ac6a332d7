"""Ranks of one machine, each in a sandbox of its own. ci/namespaces runs all programs that way."""
import os
import re
import signal
import subprocess
import sys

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


def test_injection_kills_a_first_process(bulkhead, program):
    done = run(bulkhead, *PATIENT, "--inject", "kill:rank=2,call=MPI_Barrier", "-n", 3, *CONTAINER,
               program, "none")
    assert done.stdout == "3 3 3 share, 2 left\n"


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


def test_with_neither_sockets_nor_network_the_start_fails(bulkhead, program):
    done = bulkhead.mpiexec(*PATIENT, "--transports", "shm", "-n", 2, program, "none",
                            env={"NO_SOCKET": "1"})
    assert done.returncode not in (0, 124) and "No transport reaches rank" in done.stderr
