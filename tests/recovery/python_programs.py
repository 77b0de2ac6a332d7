"""The programs of kit_in_python.py, which its first argument names."""
import contextlib
import os
import signal
import sys
import time
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy
from bulkhead import futures, recovery
from mpi4py import MPI

world = MPI.COMM_WORLD
PROCESS = int(os.environ["BULKHEAD_RANK"])


def die():
    os.kill(os.getpid(), signal.SIGKILL)


@dataclass
class State:
    view: numpy.ndarray
    grown: numpy.ndarray = field(default_factory=lambda: numpy.zeros(0, "i2"))
    random: numpy.random.Generator = field(default_factory=lambda: numpy.random.default_rng(5))
    notes: dict = field(default_factory=dict)
    becomes_an_array: object = None


def objects():
    def main():
        whole = numpy.zeros((4, 6))
        state = State(whole[1:3, ::2])
        copy = world.Dup()
        output = open("out", "a") if world.Get_rank() == 0 else None
        if output:
            recovery.protect_file(output)
        for step in recovery.loop(state, 8):
            state.view += state.random.random()
            state.grown = numpy.append(state.grown, numpy.int16(step + world.Get_rank()))
            state.becomes_an_array = numpy.ones((step, 2)) if step % 2 else (step,)
            if output:
                print(step, file=output)
            if f"{step}:{PROCESS}" in sys.argv:
                die()
            state.notes[step] = copy.allreduce(world.allreduce(int(state.grown.sum())))
        return world.gather((whole.tobytes().hex(), state.grown.tolist(), state.grown.dtype.name,
                             state.notes, state.becomes_an_array.shape))

    if results := recovery.run(main, commit_interval=0):
        print(results)


def aliases_and_paths():
    def main():
        start = numpy.ones(4)
        state = SimpleNamespace(now=start, before=start)
        if world.Get_rank() == 0:
            recovery.protect_file("out")
        output = open("out", "a") if world.Get_rank() == 0 else None
        for step in recovery.loop(state, 6):
            state.before, state.now = state.now, state.now + state.before
            if output:
                print(step, file=output)
            if (step, PROCESS) == (3, 0):
                die()
            world.Barrier()
        with contextlib.suppress(recovery.RecoveryError):
            print("a second loop began at", next(recovery.loop(state, 12)))
        return world.gather(int(state.now[0]))

    if results := recovery.run(main, commit_interval=0):
        print(results)


def own_error():
    def main():
        if world.Get_rank() == 1:
            raise KeyError("the program's own")
        world.Barrier()

    recovery.run(main)


def changed_state():
    def main():
        state = State(numpy.zeros(3))
        if "other" in sys.argv:
            state.other = 1
        recovery.restore(state)
        recovery.commit()
        recovery.flush()
        state.late = 1
        recovery.commit()

    recovery.run(main, directory="saved", name="changed")


def square(number):
    square.calls += 1
    if PROCESS % 2 == 0 and square.calls == PROCESS // 2:
        die()
    return number * number


square.calls = 0


def pause_and_square(number):
    time.sleep(0.002)
    return square(number)


def outcome(future):
    return type(future.exception()).__name__


def half_die():
    with futures.pool() as executor:
        if executor:
            squares = list(executor.map(pause_and_square, range(400)))
            assert squares == [number * number for number in range(400)]
            assert len(executor.submit(bytes, 1 << 22).result()) == 1 << 22
            print("all done")


def bad_tasks():
    with futures.pool(attempts=2) as executor:
        if executor:
            failed = executor.submit(int, "x")
            assert "invalid literal" in str(failed.exception().__cause__)
            print(outcome(failed), outcome(executor.submit(open, os.devnull)),
                  executor.submit(lambda: 1).exception() is not None,
                  outcome(executor.submit(die)), executor.submit(abs, -3).result(),
                  outcome(executor.submit(die)))
            try:
                executor.submit(abs, 1)
            except BrokenExecutor as error:
                print(error)


globals()[sys.argv[1]]()
