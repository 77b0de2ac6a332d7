"""The kit under the heat and conjugate-gradient examples: random kills, and checkpoints on disk.

HEAT_SCHEDULES and HEAT_RESTARTS set how many random runs there are.
"""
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

SMALL = ["--side", 40, "--steps", 400]
# With --directory, these save versions 10, 20 and 30 on disk.
LONG = ["--side", 6, "--steps", 3050]


@pytest.fixture(scope="module")
def heat(bulkhead):
    return bulkhead.compile(bulkhead.prefix / "share/bulkhead/examples/heat.c", "-O2")


def checksum(done):
    assert done.returncode == 0, done.stderr
    assert re.fullmatch("checksum [0-9a-f]{16}", done.stdout.splitlines()[-1])
    return done.stdout.splitlines()[-1]


@pytest.fixture(scope="module")
def long_checksum(bulkhead, heat):
    return checksum(bulkhead.mpiexec("-n", 1, heat, *LONG))


def random_kill(choices, rank):
    """Ranks 8 and 9 are the spares. Visits of a point depend on the role, so it may not come."""
    moment = choices.choice([
        f"call=MPI_Sendrecv,nth={choices.randint(1, 800)}",
        f"call=MPIX_Recovery_commit,nth={choices.randint(1, 4)}",
        f"call=MPIX_Recovery_restore,nth={choices.randint(1, 2)}",
        "call=MPIX_Recovery_repair", "call=MPIX_Recovery_end", "call=MPIX_Recovery_begin",
        f"point=shrink_agreed,nth={choices.randint(1, 2)}",
        f"point=agree_decided,nth={choices.randint(1, 5)}",
        f"point=agree_contributed,nth={choices.randint(1, 5)}",
        f"point={choices.choice(['agree_forward', 'revoke_forward'])},nth={choices.randint(1, 30)}",
    ] if rank < 8 else ["point=shrink_agreed", "call=MPIX_Recovery_restore", "call=MPI_Sendrecv"])
    return f"kill:rank={rank},{moment}"


def test_same_checksum_whoever_dies(bulkhead, heat):
    expected = checksum(bulkhead.mpiexec("-n", 3, heat, *SMALL))
    schedules = int(os.environ.get("HEAT_SCHEDULES", 20))
    choices = random.Random(bulkhead.seed)
    with_deaths = 0
    for _ in range(schedules):
        victims = choices.sample(range(10), choices.randint(1, 2))
        kills = ";".join(random_kill(choices, rank) for rank in victims)
        done = bulkhead.mpiexec("-n", 10, "--inject", kills, heat, "--spares", 2, *SMALL)
        # Nobody can be told of a death that follows the last agreement.
        late = "agree_" in kills and done.returncode == 137
        assert done.returncode == 0 or late, f"{kills}\n{done.stderr}"
        assert done.stdout.splitlines()[-1] == expected, kills
        with_deaths += "SIGKILL" in done.stderr
    assert with_deaths >= schedules // 4


def test_says_when_spares_run_out(bulkhead, heat):
    done = bulkhead.mpiexec("-n", 3, "--inject", "kill:rank=0,call=MPI_Sendrecv", heat, *SMALL)
    assert done.returncode == 1 and done.stderr.count("too few spare ranks: 1 needed, 0 left") == 1


@pytest.mark.parametrize("kills", [
    "kill:rank=0,call=MPI_Allreduce,nth=100",
    "kill:rank=2,call=MPIX_Recovery_commit,nth=2;kill:rank=3,call=MPIX_Recovery_read,nth=3"])
def test_conjugate_gradients(bulkhead, kills):
    program = bulkhead.compile(bulkhead.prefix / "share/bulkhead/examples/conjugate_gradients.cpp")
    done = bulkhead.mpiexec("-n", 5, "--inject", kills, program, 300)
    assert done.returncode == 0, done.stderr
    error, ranks = re.fullmatch(r"largest error (\S+) on (\d) ranks\n", done.stdout).groups()
    assert float(error) < 1e-7 and int(ranks) == 5 - kills.count("kill")


def versions(directory):
    return sorted(int(path.parent.name.split("-")[1]) for path in directory.glob("*/manifest"))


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


def crc64(data):
    crc = 2**64 - 1
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * 0xC96C5795D7870F42
    return crc ^ 2**64 - 1


def test_stored_files_are_as_documented(stored):
    assert crc64(b"123456789") == 0x995DC9BBDF1939FA
    path, = stored.glob("checkpoint-20-*/rank-1")
    data = path.read_bytes()
    assert struct.unpack_from("<8sIiqQqQ", data) == (
        b"BULKCKPT", 1, 1, 20, int(path.parent.name[-16:], 16), len(data) - 48, crc64(data[48:]))
    assert struct.unpack_from("<5qi", data, 48) == (2, 0, 4, 1, 3 * 6 * 8, 2000)


@pytest.mark.parametrize("name, damage, complaint", [
    ("rank-1", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum is wrong"),
    ("rank-0", lambda data: data[:-8], "length is wrong"),
    ("rank-0", lambda data: data[:12] + b"\1" + data[13:], "another checkpoint or rank"),
    ("rank-1", lambda data: b"", "too short"),
    ("manifest", lambda data: b"some other program's file " * 9, "not a checkpoint file"),
    ("manifest", lambda data: data[:8] + b"\2" + data[9:], "does not know"),
])
def test_names_damage_and_falls_back(bulkhead, heat, long_checksum, stored, name, damage,
                                     complaint):
    path, = stored.glob(f"checkpoint-20-*/{name}")
    path.write_bytes(damage(path.read_bytes()))
    done = on_disk(bulkhead, heat, stored)
    assert checksum(done) == long_checksum and "from step 1000" in done.stderr
    assert re.search(f"{re.escape(str(path))}: .*{complaint}", done.stderr)


def test_refuses_another_jobs_checkpoints(bulkhead, heat, stored):
    done = on_disk(bulkhead, heat, stored, ranks=3)
    assert done.returncode == 1 and not done.stdout
    assert "another number of ranks" in done.stderr and versions(stored) == [10, 20]


def test_failed_write_leaves_the_last_checkpoint_whole(bulkhead, heat, long_checksum, stored):
    refuse = bulkhead.compile("tests/recovery/full_disk.c", "-shared", "-fPIC")
    done = on_disk(bulkhead, heat, stored, "-x", f"LD_PRELOAD={refuse}")
    assert done.returncode == 1 and "No space left" in done.stderr
    assert len(list(stored.iterdir())) == 2
    assert checksum(on_disk(bulkhead, heat, stored)) == long_checksum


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
            wait_for(lambda: any(int(name.split("-")[1]) >= goal for name in (
                os.listdir(directory) if directory.exists() else [])), job)
            time.sleep(choices.random()**3 * 0.01)
            job.kill()
        done = bulkhead.mpiexec("-n", 2, heat, *arguments, "--directory", directory)
        assert checksum(done) == expected
        assert goal == 10 or "resuming" in done.stderr
