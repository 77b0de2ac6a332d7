"""What a real Slurm would hide, by killing the step at once. pmi2_on_cluster.py has the rest."""
import socket
import time

import pytest

from launching import STEPS


@pytest.fixture
def failing_start(bulkhead, tmp_path):
    library = bulkhead.compile("tests/launcher/pmi2_stand_in.c", "-shared", "-fPIC")
    (tmp_path / "libpmi2.so.0").symlink_to(library)
    steps = bulkhead.compile(STEPS)

    def run(**variables):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
            return bulkhead.run(steps, "init", pass_fds=[server.fileno()], env={
                "LD_LIBRARY_PATH": str(tmp_path), "PMI_FD": str(server.fileno()), "PMI_RANK": "0",
                "PMI_SIZE": "2", "PMI_JOBID": "7.0", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0",
                **variables})
    return run


def test_an_aborting_rank_stays_until_the_others_can_have_heard(failing_start):
    done = failing_start()
    assert time.monotonic() - float(done.stdout.removeprefix("abort at ")) > 0.45
    assert done.returncode != 0


def test_an_abort_leaves_a_reused_descriptor_alone(failing_start):
    done = failing_start(REUSE_DESCRIPTOR="1")
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert "lost a node" in done.stderr
