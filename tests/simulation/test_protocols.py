"""The quick part of the protocol simulation. ci/simulate is the long one."""
import pytest


@pytest.mark.parametrize("mode, size, summary", [
    ("exhaustive", 2, "every schedule"), ("exhaustive", 3, "every schedule"),
    ("seeded", 20000, "20000 seeded schedules"), ("scale", 4096, "8190"),
])
def test_protocols_keep_their_promises(bulkhead, mode, size, summary):
    last = size - 1 if mode == "exhaustive" else bulkhead.seed
    done = bulkhead.run(bulkhead.build / "tests/simulation/simulate", mode, size, last)
    assert done.returncode == 0, done.stdout + done.stderr
    assert summary in done.stdout
