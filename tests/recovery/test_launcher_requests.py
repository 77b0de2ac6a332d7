"""What the kit does for a launcher that restarts or requeues, and what it tells it."""
import contextlib
import os
import random
import re
import select
import signal
import struct
import subprocess

import pytest

from harness import ROOT
from heating import SMALL, checksum, versions

HEAD = struct.Struct("HHIIIi")
KINDS = re.findall(r"^  (\w+),", (ROOT / "core/report/report_format.hpp").read_text(), re.MULTILINE)


class Launcher:
    """Stands in for mpiexec at the far end of the ranks' reports."""

    def __init__(self):
        self.reader, self.writer = os.pipe()
        pipe = f"/proc/{os.getpid()}/fd/{self.writer}"
        self.wrapper = ["sh", "-c", f'exec "$@" 9>{pipe}', "sh", "env",
                        f"_BULKHEAD_REPORTS=1,9,{os.getpid()},{os.fstat(self.writer).st_ino},0"]

    def next(self, *kinds):
        """The next record of such a kind, with its value and its text."""
        while True:
            assert select.select([self.reader], [], [], 60)[0], f"no record of {kinds}"
            kind, length, _, _, _, value = HEAD.unpack(os.read(self.reader, HEAD.size))
            text = os.read(self.reader, length) if length else b""
            if KINDS[kind] in kinds:
                return KINDS[kind], value, text


@pytest.fixture
def launcher():
    made = Launcher()
    yield made
    os.close(made.reader)
    os.close(made.writer)


@pytest.fixture
def owner(bulkhead):
    return bulkhead.compile("tests/recovery/owner.c")


@pytest.fixture
def waiting(bulkhead, launcher, owner, tmp_path):
    @contextlib.contextmanager
    def start(steps, *flags, **env):
        env = {**bulkhead.env, "DIRECTORY": "saved", "STEPS": steps, "INTERVAL": "100", **env}
        command = [bulkhead.prefix / "bin/mpiexec", "--timeout", "60", "-n", "3", *flags,
                   *launcher.wrapper, f"_BULKHEAD_SAVE_SIGNAL={signal.SIGUSR2:d}", owner]
        with subprocess.Popen(command, env=env, cwd=tmp_path, text=True, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as job:
            try:
                assert "waiting\n" in job.stdout
                yield job
            finally:
                job.kill()
    return start


def resumed(bulkhead, owner, folder, ranks, **env):
    done = bulkhead.mpiexec("-n", ranks, owner, cwd=folder,
                            env={"DIRECTORY": "saved", "STEPS": "restore", **env})
    return done.stdout.strip()


def kill(rank, when="call=MPIX_Recovery_repair"):
    return ["--inject", f"kill:rank={rank},{when}"]


@pytest.mark.parametrize("steps, flags, env, version", [
    ("commit commit commit wait", [], {}, 3),
    ("restore commit commit wait", [], {"INTERVAL": "2"}, 2),
    ("wait", [], {}, 0),
    ("restore wait", [], {}, 0),
    ("commit commit repair restore wait", kill(1), {"SPARES": "1"}, 2),
    ("commit commit repair restore wait", kill(1), {"POLICY": "shrink"}, 2),
])
def test_the_signal_saves_the_newest_version_with_no_commit(
        bulkhead, launcher, owner, waiting, tmp_path, steps, flags, env, version):
    with waiting(steps, *flags, **env) as job:
        (run,) = {launcher.next("saves_on_signal")[2] for _ in range(3)}
        job.send_signal(signal.SIGUSR2)
        assert launcher.next("saved") == ("saved", version, run)
        assert versions(tmp_path / "saved") == ([version] if version else [])
    assert resumed(bulkhead, owner, tmp_path, 3, **env) == f"restored {version}"


@pytest.mark.parametrize("rest, on_disk, restored", [
    ("commit commit", [1, 2], 2), ("end", [1], 0)])
def test_a_job_goes_on_after_such_a_save(
        bulkhead, launcher, owner, waiting, tmp_path, rest, on_disk, restored):
    with waiting("commit wait " + rest) as job:
        job.send_signal(signal.SIGUSR2)
        assert launcher.next("saved")[1] == 1
        job.communicate("\n")
    assert versions(tmp_path / "saved") == on_disk
    assert resumed(bulkhead, owner, tmp_path, 3) == f"restored {restored}"


def test_a_job_that_has_lost_the_directory_does_not_save(bulkhead, owner, waiting, tmp_path):
    with waiting("commit wait") as job:
        for claim in tmp_path.glob("saved/.claim-*"):
            claim.unlink()
        job.send_signal(signal.SIGUSR2)
        assert "no longer this job's" in job.stdout.readline()
        job.communicate("\n")
    assert not list(tmp_path.glob("saved/checkpoint-*"))


@pytest.mark.parametrize("options, code", [([], 104), (["--spares", 1, "--copies", 0], 105)])
def test_a_recovery_that_fails_is_reported(bulkhead, heat, launcher, options, code):
    done = bulkhead.mpiexec("-n", 3, "--inject", "kill:rank=1,call=MPIX_Recovery_commit,nth=2",
                            *launcher.wrapper, heat, *SMALL, *options)
    assert done.returncode != 0
    assert launcher.next("recovery_failed", "finalized")[:2] == ("recovery_failed", code)


@pytest.mark.parametrize("rest, restarts", [("fail", 1), ("commit fail", 0)])
def test_a_failure_is_the_programs_own_once_it_has_got_over_lost_data(
        bulkhead, owner, rest, restarts):
    done = bulkhead.mpiexec("-n", 4, "--restarts", 1, *kill(1), owner, env={
        "STEPS": "commit repair lose " + rest, "SPARES": "1", "COPIES": "0"})
    assert done.returncode != 0 and "error: other" in done.stdout, done.stderr
    assert done.stderr.count("restarting the job (") == restarts, done.stderr


@pytest.mark.parametrize("steps, flags, env, on_disk", [
    ("commit commit commit repair", kill(0), {}, [3]),
    ("commit commit commit repair", kill(3), {"INTERVAL": "2"}, [2, 3]),
    ("commit commit repair", kill(1), {"INTERVAL": "2"}, [2]),
    ("restore repair", kill(1), {}, []),
    # Rank 2 kept the copy of rank 1's data.
    ("commit repair", kill(1) + kill(2), {}, []),
    # A spare that is not active, and a replacement that has not restored.
    ("commit repair", kill(0) + kill(2), {"SPARES": "1"}, [1]),
    ("commit repair repair", kill(0) + kill(2, "call=MPIX_Recovery_repair,nth=2"),
     {"SPARES": "1"}, [1]),
    # The fourth shrink is that of the survivors who are about to save.
    ("commit repair", kill(2) + kill(0, "point=shrink_agreed,nth=4"), {}, [1]),
])
def test_the_newest_version_is_saved_when_the_spares_run_out(
        bulkhead, owner, tmp_path, steps, flags, env, on_disk):
    done = bulkhead.mpiexec("-n", 4 + int(env.get("SPARES", 0)), *flags, owner, cwd=tmp_path,
                            env={"DIRECTORY": "saved", "STEPS": steps, "INTERVAL": "100", **env})
    assert "too few spare ranks" in done.stderr and "never fired" not in done.stderr
    assert done.returncode != 0 and versions(tmp_path / "saved") == on_disk, done.stderr
    assert resumed(bulkhead, owner, tmp_path, 4) == f"restored {max(on_disk, default=0)}"


def test_requests_and_deaths_at_any_moment_leave_only_sound_checkpoints(bulkhead, heat, tmp_path):
    arguments = ["--side", 8, "--steps", 900]  # Too few versions for heat's own disk interval.
    expected = checksum(bulkhead.mpiexec("-n", 1, heat, *arguments))
    choices = random.Random(bulkhead.seed)
    for attempt in range(int(os.environ.get("HEAT_RESTARTS", 4))):
        run = [heat, *arguments, "--directory", tmp_path / str(attempt)]
        flags = [word for rank in choices.sample(range(3), 2) for word in kill(
            rank, f"call=MPIX_Recovery_commit,nth={choices.randrange(2, 9)}")]
        # SIGURG is harmless before the kit handles it. The loop ends with the rank.
        asker = f'while kill -URG $$; do sleep .00{choices.randrange(1, 10)}; done 2>&- & exec "$@"'
        done = bulkhead.mpiexec("-n", 4, *flags, "env", f"_BULKHEAD_SAVE_SIGNAL={signal.SIGURG:d}",
                                "sh", "-c", asker, "sh", *run, "--spares", 1)
        assert done.returncode == 1 and "too few spare" in done.stderr, done.stderr
        assert not re.search("bulkhead: .*cannot", done.stderr), done.stderr
        done = bulkhead.mpiexec("-n", 3, *run)
        assert checksum(done) == expected
        assert "resuming version" in done.stderr and "cannot" not in done.stderr
