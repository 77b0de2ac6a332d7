"""The package bulkhead. ci/recovery runs these, with an environment in $KIT_PYTHON."""
import os
import random

import pytest

from harness import TESTS
from heating import SMALL, checksum


@pytest.fixture
def python(bulkhead, tmp_path):
    def run(flags, *words, script=TESTS / "recovery/python_programs.py", **settings):
        env = {f"BULKHEAD_RECOVERY_{name.upper()}": value for name, value in settings.items()}
        return bulkhead.mpiexec("--timeout", 100, *flags.split(),
                                f"{os.environ['KIT_PYTHON']}/bin/python", "-B", script, *words,
                                cwd=tmp_path, env=env)
    return run


@pytest.fixture
def heat_py(bulkhead, python):
    script = bulkhead.prefix / "share/bulkhead/examples/heat.py"
    return lambda flags, **settings: python(flags, *SMALL, script=script, **settings)


def test_heat_has_the_same_checksum_with_two_kills(bulkhead, heat, heat_py):
    expected = checksum(heat_py("-n 1"))
    assert expected == checksum(bulkhead.mpiexec("-n", 1, heat, *SMALL))
    choices = random.Random(bulkhead.seed)
    for interval in ["auto", "0", "1ms"] * 2:
        kills = ";".join(f"kill:rank={rank},call=MPI_Sendrecv,nth={choices.randint(1, 800)}"
                         for rank in choices.sample(range(4), 2))
        done = heat_py(f"-n 4 --spares 2 --inject {kills}", commit_interval=interval)
        assert checksum(done) == expected and done.stderr.count("SIGKILL") == 2, kills


def test_heat_shrinks_and_resumes_on_other_ranks(heat_py):
    expected = checksum(heat_py("-n 1"))
    kill = "--inject kill:rank=1,call=MPI_Sendrecv,nth=300"
    settings = {"commit_interval": "0", "directory": "saved", "disk_interval": "100"}
    done = heat_py(f"-n 4 {kill}", **settings)
    assert done.returncode != 0 and "too few spare ranks" in done.stderr
    done = heat_py(f"-n 3 {kill}", without_spares="shrink", **settings)
    assert checksum(done) == expected and "resuming version 14" in done.stderr


@pytest.mark.parametrize("memory", ["copies", "none"])
def test_arrays_objects_and_files_come_back(python, tmp_path, memory):
    calm = python("-n 3", "objects")
    assert calm.returncode == 0 and "'int16'" in calm.stdout, calm.stderr
    done = python("-n 3 --spares 3", "objects", "0:2", "3:1", "6:0", memory=memory,
                  directory="saved")
    assert (done.returncode, done.stdout) == (0, calm.stdout), done.stderr
    assert (tmp_path / "out").read_text().split() == list("01234567") * 2


def test_arrays_that_began_as_one_and_a_file_by_its_path(python, tmp_path):
    done = python("-n 2 --spares 1", "aliases_and_paths")
    assert (done.returncode, done.stdout) == (0, "[21, 21]\n"), done.stderr
    assert (tmp_path / "out").read_text().split() == list("012345")


def test_an_error_of_the_programs_own_ends_all_ranks(python):
    done = python("-n 3 --spares 1", "own_error")
    assert done.returncode == 1 and "the program's own" in done.stderr
    assert "another rank has left" in done.stderr


def test_the_attributes_must_stay_the_same(python):
    assert "gained or lost the attribute late" in python("-n 2", "changed_state").stderr
    assert "the checkpoint has the attributes" in python("-n 2", "changed_state", "other").stderr


def test_the_executor_finishes_every_task_while_half_of_its_workers_die(python):
    done = python("-n 9", "half_die")
    assert (done.returncode, done.stdout) == (0, "all done\n"), done.stderr
    assert done.stderr.count("SIGKILL") == 4


def test_the_executor_reports_bad_tasks(python):
    done = python("-n 4", "bad_tasks")
    assert done.stdout.splitlines() == [
        "ValueError TypeError True WorkerLost 3 BrokenExecutor", "no worker is left"], done.stderr
