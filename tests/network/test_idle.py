"""An idle network costs the traffic within a machine no system call."""
import pytest

from harness import TRANSPORT_ENV


@pytest.mark.parametrize("transport", ["tcp", "ucx", "ofi"])
def test_idle_network_is_not_polled(bulkhead, transport):
    done = bulkhead.mpiexec("-n", 2, "--timeout", 60, "--failure-timeout", "off",
                            bulkhead.compile("tests/network/idle.c", "-rdynamic"),
                            env={**TRANSPORT_ENV[transport],
                                 "BULKHEAD_TRANSPORTS": f"shm,{transport}"})
    assert done.returncode == 0, done.stderr
