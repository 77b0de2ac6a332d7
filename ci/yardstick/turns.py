"""Lets live jobs of several MPIs take turns of a few milliseconds, so that a noisy host cancels out."""
import os
import random
import select
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from mpis import COMMON_ENV, Mpi

ISOLATE = ["unshare", "-npf", "--mount-proc", "--kill-child", "bash", "-c", 'ip link set lo up; "$@"; exit', "bash"]
Times = dict[str, list[float]]  # By MPI, one for each turn.


class Job:
    """One MPI's run of a program that uses turns.h."""

    def __init__(self, mpi: Mpi, mode: str, ranks: int, command: list[str], scratch: Path) -> None:
        flags, env = mpi.sets[mode]
        self.name = mpi.name
        folder = Path(tempfile.mkdtemp(dir=scratch))
        binary = scratch / f"{command[0]}-{mpi.name}"
        if not binary.exists():
            mpi.build(command[0], scratch)
        fifos = [folder / "answer", *(folder / f"turn.{rank}" for rank in range(ranks))]
        for fifo in fifos:
            os.mkfifo(fifo)
        self.answer, *self.turns = (os.open(fifo, os.O_RDWR) for fifo in fifos)
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*ISOLATE, str(mpi.launcher), *flags.split(), "-n", str(ranks), str(binary), *command[1:]],
                env={**os.environ, **COMMON_ENV, **mpi.env, **env, "DUEL_FOLDER": str(folder), "TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def tell(self, word: bytes) -> None:
        for turn in self.turns:
            os.write(turn, word)

    def take_turn(self) -> tuple[str, float]:
        self.tell(b"g")
        if not select.select([self.answer], [], [], 60)[0]:
            raise SystemExit(f"{self.name} gave no answer in 60 s. Its output ends:\n{self.log.read_text()[-2000:]}")
        row, time = os.read(self.answer, 200).split()
        return row.decode(), float(time)

    def stop(self) -> None:
        self.tell(b"n")
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        for descriptor in (self.answer, *self.turns):
            os.close(descriptor)


def measure(mpis: list[Mpi], mode: str, ranks: int, command: list[str], launches: int, turns: int) -> dict[str, Times]:
    """Gives the times of each row. Several launches even out the placement of memory."""
    rows: dict[str, Times] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(launches):
            jobs = [Job(mpi, mode, ranks, command, Path(scratch)) for mpi in mpis if mode in mpi.sets]
            try:
                while {job.take_turn()[0] for job in jobs} != {"end"}:
                    for _ in range(turns):
                        for job in random.sample(jobs, len(jobs)):
                            row, time = job.take_turn()
                            rows[row][job.name].append(time)
                    for job in jobs:
                        job.tell(b"n")
            finally:
                for job in jobs:
                    job.stop()
    return rows


def judge(times: Times) -> dict[str, float]:
    """Each MPI's median, and the quartiles of Bulkhead's time over the hardest rival's in the same turn."""
    quartiles = (statistics.quantiles([ours / theirs for ours, theirs in zip(times["bulkhead"], rival)], n=4)
                 for name, rival in times.items() if name != "bulkhead")
    low, ratio, high = max(quartiles, key=lambda three: three[1])
    return {**{name: statistics.median(each) for name, each in times.items()}, "25%": low, "75%": high, "ratio": ratio}
