"""Running short at any moment gives an error class: no crash, hang or wrong value, and with the
sanitizers no leak. tests/collectives/test_shortage.py does the same for collectives."""
import itertools
from pathlib import Path

import pytest

from harness import STRIDE

PARTS = ["local", "messages", "topologies", "windows", "files", "spawn"]
SUCCESS, NO_MEM, REVOKED = 0, 39, 103
SPAWN = 53


@pytest.fixture
def run(bulkhead, tmp_path):
    """Gives the classes that the two ranks ended with, and their standard error."""
    def run(flags, arguments):
        program = bulkhead.compile(Path(__file__).with_name("workload.c"))
        done = bulkhead.mpiexec("--timeout", 30, "-n", 2, "-wdir", tmp_path, *flags, program,
                                *arguments)
        assert done.returncode == 0, f"{flags} {arguments}\n{done.stderr}"
        return set(map(int, done.stdout.split())), done.stderr
    return run


@pytest.mark.parametrize("part, count", [(part, count) for part in PARTS for count in (1, "all")
                                         if (part, count) != ("local", "all")])
def test_each_allocation_fails_in_turn(bulkhead, run, part, count):
    first = 1 + bulkhead.seed % STRIDE
    for allocation in itertools.chain([1], itertools.count(first + 1, STRIDE)):
        spec = f"nomem:rank=1,call=MPI_Get_version,allocation={allocation},count={count}"
        classes, errors = run(["--inject", spec], [part])
        if "never fired" in errors:
            break
        assert classes <= {SUCCESS, NO_MEM, REVOKED}, spec
    assert classes == {SUCCESS} and allocation > 1
    print(f"{part}: fewer than {allocation} allocations")


@pytest.mark.parametrize("part", PARTS)
def test_under_a_limit_on_address_space(bulkhead, run, part):
    if bulkhead.sanitizers:
        pytest.skip("AddressSanitizer reserves its heap at start")
    for spare in (0, 140, 300, 1200, 9000):
        assert run([], [part, "memory", spare])[0] <= {SUCCESS, NO_MEM, REVOKED, SPAWN}, spare
    assert run([], [part, "memory", 1 << 20])[0] == {SUCCESS}


@pytest.mark.parametrize("part", ["windows", "files", "spawn"])
def test_under_a_limit_on_descriptors(bulkhead, run, part):
    if bulkhead.sanitizers:
        pytest.skip("the sanitizers need descriptors of their own")
    for spare in range(0, 30 if part == "spawn" else 4, 1 + STRIDE // 4):
        assert run([], [part, "descriptors", spare])[0] <= {SUCCESS, NO_MEM, REVOKED, SPAWN}, spare
    assert run([], [part, "descriptors", 100])[0] == {SUCCESS}
