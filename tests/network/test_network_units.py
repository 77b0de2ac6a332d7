import pytest


@pytest.mark.parametrize("program", ["network-simulation", "network-units"])
def test_in_one_process(bulkhead, program):
    done = bulkhead.run(bulkhead.build / "tests/network" / program)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Status: SUCCESS" in done.stdout
