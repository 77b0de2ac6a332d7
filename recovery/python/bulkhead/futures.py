"""A concurrent.futures executor that gives a dead worker's tasks to the others.

    with futures.pool() as executor:
        if executor:  # On the workers it is None, once the work is done.
            print(sum(executor.map(work, range(1000))))
"""
import pickle
import threading
import traceback
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Callable, Optional, TypeVar

import bulkhead_mpi4py  # type: ignore # noqa: F401
from mpi4py import MPI  # type: ignore
from mpi4py.util import pkl5  # type: ignore

__all__ = ["PoolExecutor", "WorkerLost", "pool"]

Result = TypeVar("Result")
# In seconds. The manager pauses for longer and longer while it has nothing to do.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1e-5, 2e-3


class WorkerLost(RuntimeError):
    """A task's worker has died in each of its attempts."""


class _RemoteTraceback(Exception):
    pass


@dataclass
class _Task:
    future: "Future[Any]"
    pickled: bytes
    attempts: int = 0


def _is_death(error: Any) -> bool:
    return error.Get_error_class() in (MPI.ERR_PROC_FAILED, MPI.ERR_PROC_FAILED_PENDING)


def _perform(pickled: bytes) -> bytes:
    try:
        function, arguments, keywords = pickle.loads(pickled)
        return pickle.dumps((function(*arguments, **keywords), None))
    except BaseException as error:
        trace = traceback.format_exc()
        try:
            return pickle.dumps((error, trace))
        except Exception:
            return pickle.dumps((RuntimeError(repr(error)), trace))


def _settle(future: "Future[Any]", pickled: bytes) -> None:
    try:
        outcome, trace = pickle.loads(pickled)
    except Exception as error:
        return future.set_exception(error)
    if trace is None:
        return future.set_result(outcome)
    outcome.__cause__ = _RemoteTraceback(trace)
    future.set_exception(outcome)


class PoolExecutor(Executor):
    """Made by `pool`. A thread of rank 0 deals the tasks out, one to a worker."""

    def __init__(self, comm: Any, attempts: Optional[int]) -> None:
        self._comm, self._attempts = comm, attempts
        self._changed = threading.Condition()
        self._waiting: deque[_Task] = deque()
        self._is_shut_down = False
        self._breakage: Optional[BrokenExecutor] = None
        # These are the manager's.
        self._idle = list(range(1, comm.Get_size()))
        self._running: dict[int, _Task] = {}
        self._manager = threading.Thread(target=self._manage, name="bulkhead-pool", daemon=True)
        self._manager.start()

    def submit(self, fn: Callable[..., Result], /, *args: Any,  # type: ignore[override]
               **kwargs: Any) -> "Future[Result]":
        future: Future[Result] = Future()
        try:
            task = _Task(future, pickle.dumps((fn, args, kwargs)))
        except Exception as error:
            future.set_exception(error)
            return future
        with self._changed:
            if self._breakage:
                raise self._breakage
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._waiting.append(task)
            self._changed.notify()
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._changed:
            self._is_shut_down = True
            unwanted = list(self._waiting) if cancel_futures else []
            self._changed.notify()
        for task in unwanted:
            task.future.cancel()
        if wait:
            self._manager.join()

    def _manage(self) -> None:
        try:
            self._serve_until_shutdown()
        except BaseException as error:
            self._break(error)
        for worker in [*self._idle, *self._running]:
            try:
                self._comm.send(None, worker)
            except MPI.Exception:
                continue  # It has died, and needs no telling.

    def _serve_until_shutdown(self) -> None:
        pause = _SHORTEST_PAUSE
        while self._idle or self._running:
            try:
                if self._deal() | self._collect():
                    pause = _SHORTEST_PAUSE
                    continue
            except MPI.Exception as error:
                if not _is_death(error):
                    raise
                self._take_back_from_the_dead()
                continue
            with self._changed:
                if self._is_shut_down and not self._waiting and not self._running:
                    return
                if not (self._waiting and self._idle):
                    self._changed.wait(pause if self._running else None)
            pause = min(2 * pause, _LONGEST_PAUSE)
        raise BrokenExecutor("no worker is left")

    def _deal(self) -> bool:
        with self._changed:
            if not self._idle or not self._waiting:
                return False
            task = self._waiting.popleft()
        if task.attempts > 0 or task.future.set_running_or_notify_cancel():
            task.attempts += 1
            worker = self._idle.pop()
            self._running[worker] = task
            self._comm.send(task.pickled, worker)
        return True

    def _collect(self) -> bool:
        status = MPI.Status()
        if not self._comm.Iprobe(status=status):
            return False
        pickled = self._comm.recv(source=status.Get_source())
        # A worker's last result may arrive after its task has been taken back.
        if task := self._running.pop(status.Get_source(), None):
            self._idle.append(status.Get_source())
            _settle(task.future, pickled)
        return True

    def _take_back_from_the_dead(self) -> None:
        failed, everyone = self._comm.Get_failed(), self._comm.Get_group()
        dead = MPI.Group.Translate_ranks(failed, range(failed.Get_size()), everyone)
        self._comm.Ack_failed(len(dead))
        failed.Free()
        everyone.Free()
        self._idle = [worker for worker in self._idle if worker not in dead]
        for task in [self._running.pop(worker) for worker in dead if worker in self._running]:
            if task.attempts == self._attempts:
                task.future.set_exception(WorkerLost(f"{task.attempts} workers died with the task"))
                continue
            with self._changed:
                self._waiting.append(task)

    def _break(self, cause: BaseException) -> None:
        with self._changed:
            self._breakage = BrokenExecutor(str(cause))
            tasks = [*self._waiting, *self._running.values()]
            self._waiting.clear()
        for task in tasks:
            if task.attempts > 0 or task.future.set_running_or_notify_cancel():
                task.future.set_exception(self._breakage)
        if self._running:  # They would wait for ever to hand their results in.
            self._comm.Revoke()


@contextmanager
def pool(comm: Any = MPI.COMM_WORLD, *,
         attempts: Optional[int] = None) -> Iterator[Optional[PoolExecutor]]:
    """Collective. Gives the lowest living rank an executor. The others work for it, and get None
    once it has shut down. A task that has been lost `attempts` times fails with WorkerLost."""
    if attempts is not None and attempts < 1:
        raise ValueError(f"attempts is {attempts}, and must be at least 1")
    if MPI.Query_thread() < MPI.THREAD_MULTIPLE:
        raise RuntimeError("the executor needs MPI_THREAD_MULTIPLE, which is mpi4py's default")
    members = pkl5.Intracomm(comm.Shrink())  # Unlike a duplicate, it is made whoever has died.
    members.Set_errhandler(MPI.ERRORS_RETURN)
    executor = PoolExecutor(members, attempts) if members.Get_rank() == 0 else None
    while not executor and (task := members.recv(source=0)) is not None:
        members.send(_perform(task), 0)
    try:
        yield executor
    except BaseException:
        if executor:
            executor.shutdown(cancel_futures=True)
        raise
    finally:
        if executor:
            executor.shutdown()
        members.Agree_failed().Free()  # So that those deaths do not spoil the exit status.
        members.Free()
