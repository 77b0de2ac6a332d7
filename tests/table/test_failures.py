"""Every call on an object with a peer gives the contract's answer when that peer fails."""
import pytest

from cases import SUCCEEDING, TESTED, build, cases_header, concerns_peer, uses_window_memory

ORDINARY = [call for call in SUCCEEDING if concerns_peer(call)]
DYNAMIC = [call for call in TESTED if call not in SUCCEEDING]
ON_WINDOWS = [call for call in ORDINARY if uses_window_memory(call)]
ORDINARY = ON_WINDOWS + [call for call in ORDINARY if call not in ON_WINDOWS]
CASES = ORDINARY + DYNAMIC
CASES_IN_A_JOB = 12
WAYS = ["dead before", "dead during", "revoked before", "revoked during"]


@pytest.fixture(scope="module")
def check(bulkhead, tmp_path_factory):
    folder = tmp_path_factory.mktemp("failures")
    program = build(bulkhead, folder, "failures", cases_header(CASES))

    def run(way, first, count, variant=""):
        done = bulkhead.mpiexec("--timeout", 60, "-n", 1 + count, program, way, first,
                                env={"TEST_FILE": str(folder / "file"), "TEST_VARIANT": variant})
        wrong = [line for line in done.stdout.splitlines() if ": right " not in line]
        causes = [line for line in done.stderr.splitlines() if "SIGKILL" not in line]
        assert done.returncode == 0, "\n".join(wrong + causes[:6])
    return run


@pytest.mark.parametrize("first", range(0, len(ORDINARY), CASES_IN_A_JOB))
@pytest.mark.parametrize("way", WAYS)
def test_answer(check, way, first):
    check(way, first, min(CASES_IN_A_JOB, len(ORDINARY) - first))


@pytest.mark.parametrize("memory", ["allocated", "lent"])
@pytest.mark.parametrize("way", WAYS)
def test_answer_on_mapped_windows(check, way, memory):
    check(way, 0, len(ON_WINDOWS), memory)


@pytest.mark.parametrize("role", ["root fails", "root survives"])
@pytest.mark.parametrize("way", WAYS)
def test_answer_of_spawn_accept_and_connect(check, way, role):
    check(way, len(ORDINARY), len(DYNAMIC), role)
