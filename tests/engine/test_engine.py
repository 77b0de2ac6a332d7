"""What needs a look from outside the job."""
import re
import resource
import signal
from pathlib import Path

import pytest

from harness import OWN_NAMESPACES, TRANSPORT_ENV


@pytest.mark.parametrize("number, transport, flags", [
    (signal.SIGSEGV, "shm", ()), (signal.SIGABRT, "tcp", ()),
    (signal.SIGSEGV, "shm", OWN_NAMESPACES)], ids=["shm", "tcp", "own namespaces"])
def test_core_dump_outlasts_the_failure_timeout(bulkhead, tmp_path, number, transport, flags):
    if flags and not bulkhead.has_namespaces():
        pytest.skip("needs user namespaces")
    if (not Path("/proc/sys/kernel/core_pattern").read_text().startswith("core")
            or resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY):
        pytest.skip("needs core files in the current folder")
    done = bulkhead.mpiexec(
        "-n", 2, "--failure-timeout", "30ms", "--timeout", 100,
        bulkhead.compile("tests/engine/crash.c", *flags), 400, number.value, cwd=tmp_path,
        env={**TRANSPORT_ENV[transport], "BULKHEAD_CORE_LIMIT": "1G"})
    (core,) = tmp_path.glob("core*")
    size = core.stat().st_size
    core.unlink()
    assert size > 400 << 20
    assert number.name in done.stderr and "silent" not in done.stderr


def test_memory_stall_behind_a_chain_of_waits(bulkhead):
    done = bulkhead.mpiexec("-n", 6, "--timeout", 100,
                            bulkhead.compile("tests/engine/memory_stall.c"), "chain",
                            env={"BULKHEAD_TRANSPORTS": "shm"})
    assert sorted(done.stdout.splitlines()) == [f"{rank} goes on" for rank in (0, 1, 2, 3, 5)]
    assert re.search("rank 4 .*no memory for a message from rank 3", done.stderr)


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("launched", [True, False], ids=["mpiexec", "alone"])
def test_started_with_closed_streams(bulkhead, tmp_path, closed, launched):
    launcher = [bulkhead.prefix / "bin/mpiexec", "-n", 2, "--timeout", 60] if launched else []
    source = tmp_path / "talks.c"
    source.write_text("""#include "check.h"
        int main(void) {
          int size, sum = 1;
          OK(MPI_Init(NULL, NULL));
          OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
          printf("%9000d\\n", size), fflush(stdout), fprintf(stderr, "%9000d\\n", size);
          CHECK_EQ(getchar(), EOF);
          OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
          CHECK_EQ(sum, size);
          return MPI_Finalize();
        }""")
    done = bulkhead.run("sh", "-c", f'exec "$@" {closed}', "sh", *launcher,
                        bulkhead.compile(source), env={"BULKHEAD_REPORT": str(tmp_path / "report")})
    assert done.returncode == 0, done.stderr.strip()
