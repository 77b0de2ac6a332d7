"""mpif.h and the modules mpi and mpi_f08."""
import pytest

from harness import TESTS


@pytest.fixture
def run_fortran(bulkhead, tmp_path):
    if not (bulkhead.prefix / "bin/mpifort").exists():
        pytest.skip("Bulkhead was built without gfortran")

    def run(*sources):
        sanitize = [f"-fsanitize={bulkhead.sanitizers}"] * bool(bulkhead.sanitizers)
        built = bulkhead.run(bulkhead.prefix / "bin/mpifort", *sanitize,
                             *(TESTS / source for source in sources), "-o", tmp_path / "program")
        assert built.returncode == 0, built.stderr
        done = bulkhead.mpiexec("--timeout", 60, "-n", 2, tmp_path / "program")
        assert done.returncode == 0, done.stderr
        return done
    return run


@pytest.mark.parametrize("source", ["fixed_form.f", "use_mpi.f90", "use_mpi_f08.f90"])
def test_program(run_fortran, source):
    run_fortran(f"fortran/{source}")


def test_a_c_profiler_sees_fortran_calls(run_fortran):
    done = run_fortran("fortran/fixed_form.f", "environment/profiler.c")
    assert sorted(done.stdout.splitlines()) == ["saw MPI_Allreduce"] * 2 + ["saw MPI_Comm_rank"] * 2
