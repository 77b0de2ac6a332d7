"""What the programs with run lines cannot show."""
import contextlib
import ctypes
import shutil

import pytest

from collectives.test_algorithms import HAS, forcing
from gpu_runs import GPU, driver_env, mirror_flags
from harness import TESTS
from peers import mpich_prefix, open_mpi


@pytest.fixture
def env(bulkhead, pytestconfig):
    return driver_env(bulkhead, pytestconfig.getoption("gpu"))


@pytest.mark.parametrize("algorithm", HAS)
def test_each_algorithm_matches_the_model(bulkhead, env, algorithm):
    program = bulkhead.compile(TESTS / "collectives/model.c", *mirror_flags(bulkhead))
    done = bulkhead.mpiexec("-n", 6, program, 25, env=env | forcing(algorithm))
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("ipc", ["on", "off"])
def test_mirrored_tests_reach_the_gpu_and_neighbours_map_it(bulkhead, env, ipc):
    program = bulkhead.compile(TESTS / "p2p/sizes.c", *mirror_flags(bulkhead))
    done = bulkhead.mpiexec("-n", 2, program, env=env | {
        "BULKHEAD_TRANSPORTS": "shm", "BULKHEAD_TRACE": "gpu", "BULKHEAD_GPU_IPC": ipc})
    assert done.returncode == 0, done.stderr
    assert "made streams" in done.stderr
    assert ("mapped allocation" in done.stderr) == (ipc == "on")


@pytest.fixture(params=["native", "mpich", "ompi"])
def queries(request, bulkhead, tmp_path):
    if request.param == "native":
        return bulkhead.compile(GPU / "queries.c")
    if bulkhead.sanitizers:
        pytest.skip("the program is built without the sanitizers")
    if request.param == "mpich":
        command = [mpich_prefix() / "bin/mpicc", GPU / "queries.c"]
    else:
        theirs = open_mpi("4.1")
        command = ["cc", *theirs.flags, GPU / "queries.c", theirs.library("mpi"),
                   "-Wl,--allow-shlib-undefined"]
    done = bulkhead.run(*command, "-o", tmp_path / "queries", env={"MPICH_CC": "cc"})
    assert done.returncode == 0, done.stderr
    return tmp_path / "queries"


def test_queries_say_yes_with_a_driver(bulkhead, env, queries):
    assert bulkhead.mpiexec("-n", 1, queries, env=env).stdout == "1 mpi,system,cuda\n"


def test_queries_say_no_without_one(bulkhead, queries):
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        pytest.skip("this machine has the driver")
    assert bulkhead.mpiexec("-n", 1, queries).stdout == "0 mpi,system\n"


def test_openshmem_refuses_device_memory(bulkhead, env):
    done = bulkhead.mpiexec("-n", 1, bulkhead.compile(GPU / "shmem_put.c"), env=env)
    assert done.returncode == 1
    assert "shmem_putmem: source is in a GPU's device memory" in done.stderr


def test_fortran_sections(bulkhead, env, tmp_path):
    if bulkhead.sanitizers or not shutil.which("gfortran"):
        pytest.skip("needs gfortran, and a build without the sanitizers")
    done = bulkhead.run(bulkhead.prefix / "bin/mpifort", f"-I{TESTS}", GPU / "sections.f90",
                        GPU / "device_integers.c", "-o", tmp_path / "sections")
    assert done.returncode == 0, done.stderr
    done = bulkhead.mpiexec("-n", 1, tmp_path / "sections", env=env)
    assert done.returncode == 0, done.stderr
