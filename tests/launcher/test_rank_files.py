"""--rankfile."""
import pytest

from launching import assert_refused, lines

SHOW_CPUS = ["sh", "-c", "echo $BULKHEAD_RANK $(grep Cpus_allowed_list /proc/self/status)"]
# Two packages of two cores, which hwloc numbers as the kernel's CPUs 0 to 3.
FOUR_CORES = {"HWLOC_SYNTHETIC": "package:2 core:2 pu:1"}


@pytest.fixture
def launch(bulkhead, tmp_path):
    def run(content, *words, **options):
        (tmp_path / "ranks").write_bytes(content.encode())
        return bulkhead.mpiexec("--rankfile", tmp_path / "ranks", *words, **options)
    return run


@pytest.mark.parametrize("content", [
    "rank 0=b slot=0\nrank 1=a slot=0\nrank 2=b slot=1\n",
    "\ufeff# ranks\r\nRank 2 = b  SLOT = 1:0-2, 4\r\n\r\n\trank 0=b # free\r\nrank 1=a",
    "rank 0=+n1\nrank 1=+n0\nrank 2=+N1\n",
    "rank\u00a00=b\u00a0slot=0\u00a0\nrank 1=a\nrank 2=b\n",
])
def test_files_as_people_type_them(launch, content):
    done = launch(content, "-H", "a,b", "--dry-run", "true")
    assert " -n 3 --host b,a,b --map-by seq:" in done.stdout, done.stderr


def test_open_mpi_5s_flag_and_fewer_ranks(bulkhead, tmp_path):
    (tmp_path / "Ranks").write_text("rank 0=b\nrank 1=a\nrank 2=b\n")
    done = bulkhead.mpiexec("--map-by", f"rankfile:FILE={tmp_path}/Ranks", "-n", 2, "--dry-run",
                            "true")
    assert " -n 2 --host b:1,a:1 " in done.stdout, done.stderr


def test_ranks_are_bound_as_the_file_says(bulkhead, launch):
    done = launch("rank 0=localhost\nrank 1=localhost slot=0\n", *SHOW_CPUS)
    free = bulkhead.mpiexec(*SHOW_CPUS).stdout.strip()
    first_core = bulkhead.mpiexec("--bind-to", "core", *SHOW_CPUS).stdout.strip()
    assert lines(done) == [free, "1" + first_core[1:]]


def test_lists_of_slots(launch):
    cpus = {"1-2": "1,2", "0,3": "0,3", "1:0": "2", "1:*": "2,3", "0:1;1:0-1": "1,2,3",
            "1:0,1": "2,3", "*": "0,1,2,3"}
    content = "".join(f"rank {rank}=localhost slot={slots}\n" for rank, slots in enumerate(cpus))
    done = launch(content, "--report-bindings", "true", env=FOUR_CORES)
    assert [line.split()[-1] for line in done.stderr.splitlines()] == list(cpus.values())


@pytest.mark.parametrize("content, flags, message", [
    ("", "", "no line for rank 0"),
    ("rank 0=localhost\nrank 2=localhost\n", "", "no line for rank 1"),
    ("rank 0=localhost\n", "-n 2", "no line for rank 1"),
    ("rank 0=localhost\nrank 0=localhost\n", "", "line 2: rank 0 has a line already"),
    ("localhost slots=2\n", "", "line 1: cannot read"),
    ("rank 0=localhost slot=\n", "", "line 1: cannot read"),
    ("rank 0=localhost slot=2-1\n", "", 'cannot read the slots "2-1"'),
    ("rank 0=a;b\n", "", "not a host's name"),
    ("rank 0=+n1\n", "", "no host +n1"),
    ("rank 0=localhost\nrank 1=localhost slot=4\n", "", "has 4 cores"),
    ("rank 0=localhost slot=2:0\n", "", "0 cores in package 2"),
    ("rank 0=localhost\n", "-ppn 2", "-ppn"),
])
def test_bad_files(launch, content, flags, message):
    assert_refused(launch(content, *flags.split(), "echo", "started", env=FOUR_CORES), message,
                   status=2)
