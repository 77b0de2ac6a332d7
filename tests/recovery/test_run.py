"""mpiexec --spares and MPIX_Recovery_run. KIT_RUNS asks for the long forms."""
import os
import shutil

import pytest

from harness import ROOT

LONG = "KIT_RUNS" in os.environ


@pytest.mark.parametrize("compiler, level", [("c++", "-O2")] + LONG * [
    ("c++", "-O0"), ("clang++", "-O0"), ("clang++", "-O2")])
def test_leaves_the_function_only_where_that_is_sound(bulkhead, tmp_path, compiler, level):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    done = bulkhead.run(bulkhead.prefix / "bin/mpicxx", "-std=c++17", level, "-fopenmp", "-Itests",
                        "tests/recovery/leaving.cpp", "-o", tmp_path / "leaving", cwd=ROOT,
                        env={"BULKHEAD_CXX": compiler})
    assert done.returncode == 0, done.stderr
    done = bulkhead.mpiexec("--timeout", 60, "-n", 2, tmp_path / "leaving")
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(not LONG, reason="it takes 30 s")
def test_a_function_that_can_never_be_left_ends_the_job(bulkhead):
    program = bulkhead.compile("tests/recovery/leaving.cpp", "-fopenmp")
    done = bulkhead.mpiexec("--timeout", 100, "-n", 2, program, "never")
    assert done.returncode == 103 and "unable to leave its function" in done.stderr


def test_a_replacement_that_communicates_too_early_says_so(bulkhead):
    done = bulkhead.mpiexec("--timeout", 60, "-n", 3, "--spares", 1,
                            bulkhead.compile("tests/recovery/run.c"), "communicates_too_early")
    assert done.returncode != 0 and "MPI_Barrier before MPIX_Recovery_run" in done.stderr


def test_the_setting_takes_the_last_ranks(bulkhead):
    program = bulkhead.compile("tests/recovery/run.c")
    done = bulkhead.mpiexec("-n", 5, program, "replaces_the_dead", env={"BULKHEAD_SPARES": "2"})
    assert done.returncode == 0, done.stderr
    done = bulkhead.mpiexec("-n", 2, program, "replaces_the_dead", env={"BULKHEAD_SPARES": "2"})
    assert done.returncode != 0 and "leaves none of the 2 ranks to work" in done.stderr


def test_several_programs_cannot_have_spares(bulkhead):
    done = bulkhead.mpiexec("--spares", 1, "true", ":", "false")
    assert done.returncode == 2 and "several programs" in done.stderr


@pytest.mark.parametrize("flags, hosts", [
    (["-n", 4, "--spares", 1], "a:2,b:2,c:1"),
    (["--spares", 3], "a:2,b:2,c:2,d:2"),
    (["--spares", 3, "--spare-nodes", 2], "a,a,b,b,c,d,c")])
def test_spares_come_last_or_on_the_spare_nodes(bulkhead, flags, hosts):
    done = bulkhead.mpiexec("--dry-run", "--launcher", "prterun", "--host", "a:2,b:2,c:2,d:2",
                            *flags, "true")
    assert hosts in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("case, cause", [("death", "too few spare"),
                                         ("misfit", "although MPIX_Recovery_restore had failed")])
def test_lost_work_is_no_success_where_nobody_checks(bulkhead, case, cause):
    program = bulkhead.compile("tests/recovery/unchecked.c")
    done = bulkhead.mpiexec("--timeout", 60, "-n", 2, program, case)
    assert done.returncode not in (0, 124) and cause in done.stderr
