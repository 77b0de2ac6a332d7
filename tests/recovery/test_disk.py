"""Checkpoints on disk, under the heat example. HEAT_RESTARTS sets how often a job is killed."""
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import time

import pytest

from harness import TESTS
from heating import checksum, crc64, version_of, versions

# With --directory, these save versions 10, 20 and 30 on disk.
LONG = ["--side", 6, "--steps", 3050]


@pytest.fixture(scope="module")
def long_checksum(bulkhead, heat):
    return checksum(bulkhead.mpiexec("-n", 1, heat, *LONG))


def on_disk(bulkhead, heat, directory, *flags, ranks=2, spares=0):
    return bulkhead.mpiexec("-n", ranks + spares, *flags, heat, *LONG, "--spares", spares,
                            "--copies", 0, "--directory", directory)


@pytest.fixture
def stored(tmp_path):
    """Written by format 1 of the library. It must stay readable."""
    return shutil.copytree(TESTS / "recovery/stored", tmp_path / "stored")


def test_resumes_from_a_stored_checkpoint(bulkhead, heat, long_checksum, stored):
    done = on_disk(bulkhead, heat, stored)
    assert checksum(done) == long_checksum and "from step 2000" in done.stderr
    assert versions(stored) == [20, 30]


def test_stored_files_are_as_documented(stored):
    assert crc64(b"123456789") == 0x995DC9BBDF1939FA
    path, = stored.glob("checkpoint-2-20-*/rank-1")
    data = path.read_bytes()
    assert struct.unpack_from("<8sIiqQqQ", data) == (
        b"BULKCKPT", 1, 1, 20, int(path.parent.name[-16:], 16), len(data) - 48, crc64(data[48:]))
    assert struct.unpack_from("<5qi", data, 48) == (2, 0, 4, 1, 3 * 6 * 8, 2000)
    assert path.with_name("manifest").read_bytes()[48:] == (
        struct.pack("<3q", 2, len(data) - 48, len(data) - 48) + b"heat 6 3050")


@pytest.mark.parametrize("name, damage, complaint", [
    ("rank-1", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum is wrong"),
    ("rank-0", lambda data: data[:-8], "length is wrong"),
    ("rank-0", lambda data: data[:12] + b"\1" + data[13:], "another checkpoint or rank"),
    ("rank-1", lambda data: b"", "too short"),
    ("manifest", lambda data: b"some other program's file " * 9, "not a checkpoint file"),
    ("manifest", lambda data: data[:8] + b"\3" + data[9:], "does not know"),
])
def test_names_damage_and_falls_back(bulkhead, heat, long_checksum, stored, name, damage,
                                     complaint):
    path, = stored.glob(f"checkpoint-2-20-*/{name}")
    path.write_bytes(damage(path.read_bytes()))
    done = on_disk(bulkhead, heat, stored)
    assert checksum(done) == long_checksum and "from step 1000" in done.stderr
    assert re.search(f"{re.escape(str(path))}: .*{complaint}", done.stderr)
    assert versions(stored) == [20, 30] and not path.exists()


def test_refuses_another_jobs_checkpoints(bulkhead, heat, stored):
    done = on_disk(bulkhead, heat, stored, ranks=3)
    assert done.returncode == 1 and not done.stdout
    assert "another number of ranks" in done.stderr and versions(stored) == [10, 20]


def test_refuses_another_computations_checkpoints(bulkhead, heat, stored):
    done = bulkhead.mpiexec("-n", 2, heat, "--side", 12, "--steps", 3050, "--directory", stored)
    assert done.returncode == 1 and not done.stdout
    assert "another recovery_name" in done.stderr and versions(stored) == [10, 20]


@pytest.fixture
def saver(bulkhead, tmp_path):
    def run(*arguments, flags=()):
        return bulkhead.mpiexec("-n", 2, *flags, bulkhead.compile("tests/recovery/saver.c"),
                                tmp_path, *arguments)
    return run


def test_a_shrunk_jobs_checkpoint_needs_the_policy(saver):
    done = saver("shrink", 1, flags=["--inject", "kill:rank=1,call=MPIX_Recovery_begin"])
    assert done.returncode == 0, done.stderr
    done = saver("error", 0, "restore")
    assert done.returncode != 0 and not done.stdout and "had shrunk" in done.stderr
    assert sorted(saver("shrink", 0, "restore").stdout.split()) == ["1:0", "1:1"]


def test_the_newest_is_the_last_written_whatever_its_version(saver, tmp_path):
    assert saver("error", 9).returncode == saver("error", 2).returncode == 0
    assert versions(tmp_path) == [1, 2]
    assert saver("error", 0, "restore").stdout.split() == ["2:2"] * 2


def test_a_refused_checkpoint_is_not_kept_as_the_fallback(saver, tmp_path):
    assert saver("error", 2).returncode == 0
    next(tmp_path.glob("checkpoint-2-*/data-0")).write_text("spoilt")
    assert saver("error", 1, "restore").stdout.split() == ["1:1"] * 2
    assert versions(tmp_path) == [1, 2] and not list(tmp_path.glob("checkpoint-2-*"))


FILL_A_DISK = """
mount -t tmpfs -o size=1m tmpfs disk
cp -r stored/* disk
cat /dev/zero >disk/ballast 2>/dev/null || truncate -s -"$1" disk/ballast
"${@:2}" || echo "status $?"
cp -r disk/checkpoint-* after
"""


@pytest.mark.parametrize("free_pages", [0, 1, 2], ids=["no-file", "one-rank", "no-manifest"])
def test_a_full_disk_spoils_neither_the_job_nor_its_checkpoints(bulkhead, heat, long_checksum,
                                                                stored, tmp_path, free_pages):
    if bulkhead.run("unshare", "-rm", "true").returncode != 0:
        pytest.skip("a small file system needs root or user namespaces")
    for name in ("disk", "after"):
        (tmp_path / name).mkdir()
    done = bulkhead.run("unshare", "-rm", "bash", "-ec", FILL_A_DISK, "-",
                        free_pages * os.sysconf("SC_PAGESIZE"), bulkhead.prefix / "bin/mpiexec",
                        "-n", 2, heat, *LONG, "--directory", "disk", cwd=tmp_path)
    assert checksum(done) == long_checksum and "The job goes on" in done.stderr
    assert re.search(f"{'manifest' if free_pages == 2 else 'data-0'}: No space left", done.stderr)
    assert sorted(os.listdir(tmp_path / "after")) == sorted(os.listdir(stored))
    done = on_disk(bulkhead, heat, tmp_path / "after", "-x", "BULKHEAD_RECOVERY_RESUME=always")
    assert checksum(done) == long_checksum and "from step 2000" in done.stderr


@pytest.mark.parametrize("number, text", [(28, "No space left"), (524, "has no name")])
def test_a_failed_flush_is_a_failed_write(bulkhead, heat, stored, number, text):
    bad_disk = bulkhead.compile("tests/recovery/bad_disk.c", "-shared", "-fPIC")
    done = on_disk(bulkhead, heat, stored, "-x", f"LD_PRELOAD={bad_disk}",
                   "-x", f"TEST_FSYNC_ERRNO={number}", "-x", "BULKHEAD_RECOVERY_DISK_WAIT=on")
    assert done.returncode == 1 and text in done.stderr
    assert versions(stored) == [10, 20] and len(os.listdir(stored)) == 2


def test_falls_back_to_disk_when_memory_is_lost(bulkhead, heat, long_checksum, tmp_path):
    done = on_disk(bulkhead, heat, tmp_path / "new", "--inject",
                   "kill:rank=1,call=MPIX_Recovery_commit,nth=15", spares=1)
    assert checksum(done) == long_checksum
    assert "checkpoint 14 is lost" in done.stderr and "from step 1000" in done.stderr


def start(bulkhead, heat, directory, *arguments):
    command = [bulkhead.prefix / "bin/mpiexec", "-n", 2, "--timeout", 100, heat, *arguments,
               "--directory", directory]
    return subprocess.Popen(list(map(str, command)), env=bulkhead.env, stdin=subprocess.DEVNULL,
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for(condition, job):
    while not condition():
        assert job.poll() is None
        time.sleep(0.001)


def test_signal_forces_a_checkpoint(bulkhead, heat, tmp_path):
    def signal_has_worked():
        job.send_signal(signal.SIGUSR1)
        return any(version % 10 for version in versions(tmp_path))

    with start(bulkhead, heat, tmp_path, "--side", 6, "--steps", 2**30) as job:
        try:
            wait_for(lambda: versions(tmp_path), job)
            wait_for(signal_has_worked, job)
        finally:
            job.kill()


def test_resumes_after_the_whole_job_is_killed(bulkhead, heat, tmp_path):
    arguments = ["--side", 6, "--steps", 12000]
    expected = checksum(bulkhead.mpiexec("-n", 1, heat, *arguments))
    choices = random.Random(bulkhead.seed)
    for attempt in range(int(os.environ.get("HEAT_RESTARTS", 4))):
        directory = tmp_path / str(attempt)
        with start(bulkhead, heat, directory, *arguments) as job:
            # From the moment at which some checkpoint's folder appears, so mostly during a write.
            goal = choices.randrange(10, 110, 10)
            wait_for(lambda: directory.exists() and any(
                version_of(folder) >= goal for folder in directory.glob("checkpoint-*")), job)
            time.sleep(choices.random()**3 * 0.01)
            job.kill()
        done = bulkhead.mpiexec("-n", 2, heat, *arguments, "--directory", directory)
        assert checksum(done) == expected
        assert goal == 10 or "resuming" in done.stderr or "has finished" in done.stderr
