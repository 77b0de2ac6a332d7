"""The installed examples give the same answer whoever dies."""
import pytest


def answer(bulkhead, name, argument, ranks, *kills):
    program = bulkhead.compile(bulkhead.prefix / f"share/bulkhead/examples/{name}.c", "-O2")
    inject = ["--inject", ";".join(f"kill:{kill}" for kill in kills)] if kills else []
    done = bulkhead.mpiexec("-n", ranks, *inject, program, argument)
    assert done.returncode == 0, done.stderr
    assert "never" not in done.stderr
    return done.stdout.splitlines()[-1]


@pytest.fixture(scope="module")
def solution(bulkhead):
    return answer(bulkhead, "solver", 14, 1)


def test_solver_solves_poissons_equation(solution):
    # The exact solution's integral over the square is 0.035144.
    assert float(solution.split()[1]) * (14 / 15)**2 == pytest.approx(0.035144, rel=0.02)


@pytest.mark.parametrize("ranks, kills", [
    (16, []),
    (5, ["rank=0,call=MPI_Sendrecv,nth=250", "rank=3,call=MPI_Allgatherv,nth=3"]),
    (3, ["rank=1,call=MPI_Allreduce", "rank=0,call=MPIX_Comm_shrink"]),
    (4, ["rank=0,point=agree_forward,nth=2"]),
], ids=str)
def test_solver(bulkhead, solution, ranks, kills):
    assert answer(bulkhead, "solver", 14, ranks, *kills) == solution


@pytest.mark.parametrize("ranks, kills", [
    (1, []),
    (4, ["rank=1,call=MPI_Send", "rank=2,call=MPI_Recv,nth=2"]),
    (3, ["rank=1,call=MPI_Recv", "rank=2,call=MPI_Send"]),
    (4, ["rank=0,call=MPI_Recv,nth=9"]),
], ids=str)
def test_master_and_workers(bulkhead, ranks, kills):
    assert answer(bulkhead, "master_workers", 100, ranks, *kills) == "78498 primes below 1000000"


@pytest.mark.parametrize("name", ["solver", "master_workers"])
def test_bad_argument_gets_the_usage(bulkhead, name):
    program = bulkhead.compile(bulkhead.prefix / f"share/bulkhead/examples/{name}.c", "-O2")
    done = bulkhead.mpiexec("-n", 2, program, "12x")
    assert done.returncode == 2 and done.stderr.count(f"usage: {name}") == 1
