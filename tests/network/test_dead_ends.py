"""A connection that stalls or cannot be made ends in an error that names the cause."""
import re

import pytest

from harness import TRANSPORT_ENV

EACH = pytest.mark.parametrize("transport", ["tcp", "ucx", "ofi"])


@pytest.fixture
def run(bulkhead):
    def run_case(case, transport, ranks, *options, **env):
        done = bulkhead.mpiexec("-n", ranks, "--timeout", 60, *options,
                                bulkhead.compile("tests/network/dead_ends.c"), case,
                                env={**TRANSPORT_ENV[transport], **env})
        if done.returncode == 77:
            pytest.skip(done.stderr)
        assert done.returncode != 124 and "check failed" not in done.stderr, done.stderr
        return done

    return run_case


@EACH
@pytest.mark.parametrize("case", ["short_message_stalls", "long_message_stalls"])
def test_one_end_of_a_stalled_connection_goes_on(run, case, transport):
    done = run(case, transport, 2, "--failure-timeout", "500ms")
    assert done.stdout == "told\n", done.stderr
    assert "has stalled" in done.stderr


@pytest.mark.parametrize("transport", ["ucx", "ofi"])
def test_a_stalled_device_is_found_while_tcp_still_passes(run, transport):
    done = run("device_stalls", transport, 2, "--failure-timeout", "500ms",
               BULKHEAD_PORTS="20000-20100")
    assert done.stdout == "told\n", done.stderr
    # The deaf end gets no acknowledgements either, and may be the first to notice.
    assert re.search("The (UCX|libfabric) connection to rank [01] on .* has stalled", done.stderr)


@pytest.mark.parametrize("transport", ["ucx", "ofi"])
def test_a_receiver_in_a_debugger_has_not_stalled(run, transport):
    done = run("receiver_is_stopped", transport, 2, "--failure-timeout", "500ms")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("case, transport", [
    ("soft_limit_is_raised", "tcp"), ("soft_limit_is_raised", "ucx"),
    ("soft_limit_is_raised", "ofi"),
    ("hard_limit_refuses_senders", "tcp"), ("no_memory_refuses_senders", "tcp")])
def test_nobody_dies_of_a_shortage(run, case, transport):
    done = run(case, transport, 12)
    assert (done.returncode, done.stderr) == (0, "")


def test_senders_go_on_when_a_file_turns_off_the_cache_of_ucx(bulkhead, tmp_path):
    (tmp_path / "ucx.conf").write_text("UCX_RCACHE_ENABLE=no\n")
    done = bulkhead.mpiexec("-n", 3, "--timeout", 60,
                            bulkhead.compile("tests/network/lost_reader.c"), "senders_go_on",
                            env={**TRANSPORT_ENV["ucx"], "UCX_CONFIG_DIR": str(tmp_path)})
    assert done.returncode == 0, done.stderr


def test_fatal_error_names_the_limit(run):
    done = run("hard_limit_is_fatal", "tcp", 12)
    assert done.returncode != 0
    assert re.search("MPI_Send.* rank 11 has no memory or file descriptor.*ulimit -n", done.stderr)


@EACH
def test_rank_that_cannot_even_refuse_stops(run, transport):
    done = run("no_descriptor_at_all", transport, 12)
    assert re.search(r"rank 11 .*no file descriptor.*\(ulimit -n\) is 3\.", done.stderr)
    assert done.stdout == "told\n" * 11
