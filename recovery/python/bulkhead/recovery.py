"""The recovery kit: checkpoints of an object's attributes, and a loop that resumes by itself.

    def main():
        state = types.SimpleNamespace(grid=numpy.zeros(1000))
        for step in recovery.loop(state, 5000):
            advance(MPI.COMM_WORLD, state.grid)

    recovery.run(main)
"""
import ctypes
import os
from collections.abc import Collection, Iterator, Mapping
from typing import IO, Any, Callable, Optional, TypeVar, Union

from mpi4py import MPI  # type: ignore

from . import _kit
from ._kit import RecoveryError
from ._state import Part, Protection

__all__ = ["Part", "RecoveryError", "commit", "commit_if_due", "flush", "loop", "protect_file",
           "restore", "run"]

Result = TypeVar("Result")
# With no death and no commit in between.
_MOST_FRUITLESS_REPAIRS = 10


class _Run:
    current: "Optional[_Run]" = None

    def __init__(self) -> None:
        self.protection = Protection()
        self.fruitless_repairs = 0

    def until_done(self, function: Callable[[], Result]) -> Result:
        while True:
            try:
                result = function()
                if MPI.COMM_WORLD.Is_revoked():  # The function has swallowed a failure.
                    raise MPI.Exception(MPI.ERR_REVOKED)
                _kit.call_on_handle("end")
                return result
            except MPI.Exception as error:
                # In here the traceback still holds the buffers of pending requests.
                if not self.can_be_cured(error):
                    raise
                self.repair()

    def can_be_cured(self, error: Any) -> bool:
        failed = MPI.COMM_WORLD.Get_failed()
        has_dead = failed.Get_size() > 0
        failed.Free()
        self.fruitless_repairs = 0 if has_dead else self.fruitless_repairs + 1
        is_revoked = error.Get_error_class() == MPI.ERR_REVOKED or MPI.COMM_WORLD.Is_revoked()
        return has_dead or (is_revoked and self.fruitless_repairs <= _MOST_FRUITLESS_REPAIRS)

    def repair(self) -> None:
        _kit.call_on_handle("repair")
        # What is still buffered must not land behind the cut.
        self.protection.flush_streams()
        self.protection.drop_buffers()
        self.protection = Protection()


def _current() -> _Run:
    if _Run.current is None:
        raise RecoveryError("this works only inside the function that recovery.run calls")
    return _Run.current


def run(function: Callable[[], Result], **options: object) -> Result:
    """Calls `function` until it has returned at all ranks, and gives its result. After a failure it
    repairs MPI.COMM_WORLD and calls it again. The options are the kit's keys without `recovery_`.
    """
    world = MPI.COMM_WORLD
    world.Set_errhandler(MPI.ERRORS_ARE_FATAL)  # Only that one names the cause.
    _kit.begin(options)
    world.Set_errhandler(MPI.ERRORS_RETURN)
    _Run.current = _Run()
    try:
        return _Run.current.until_done(function)
    except BaseException:
        if not MPI.Is_finalized():
            world.Revoke()  # The others may be waiting for this rank.
        raise
    finally:
        _Run.current = None


def restore(state: object, *, parts: Optional[Mapping[str, Part]] = None,
            replicated: Collection[str] = ()) -> int:
    """Protects the attributes of `state`, in place of any earlier state, and sets them from the
    latest checkpoint. Gives its version, or 0 for none."""
    return _current().protection.restore(state, parts or {}, replicated)


def commit() -> None:
    """Saves the state of all ranks as one new checkpoint."""
    current = _current()
    current.protection.call("commit")
    current.fruitless_repairs = 0


def commit_if_due() -> bool:
    """Commits if it is time, and tells whether it has. All ranks must call it equally often."""
    current = _current()
    committed = ctypes.c_int()
    current.protection.call("commit_if_due", ctypes.byref(committed))
    if committed:
        current.fruitless_repairs = 0
    return bool(committed)


def flush() -> None:
    """Returns once the latest checkpoint is in the shared directory."""
    _current().protection.call("flush")


def loop(state: object, steps: int, *, parts: Optional[Mapping[str, Part]] = None,
         replicated: Collection[str] = ()) -> Iterator[int]:
    """Restores, gives the rest of range(steps), and commits between two steps when it is time."""
    protection = _current().protection
    if protection.has_looped:
        raise RecoveryError("a run has one loop, since a second would resume the first's steps")
    protection.has_looped = True
    restore(state, parts=parts, replicated=replicated)
    while protection.step < steps:
        yield protection.step
        protection.step += 1
        commit_if_due()


def protect_file(file: Union[str, "os.PathLike[str]", IO[Any]]) -> None:
    """Has each restore cut the file back to its length at the checkpoint. Call it before the
    restore. It must be opened in the mode "a", and is flushed at each commit."""
    protection = _current().protection
    if not isinstance(file, (str, os.PathLike)):
        if "a" not in file.mode:
            raise ValueError(f'{file.name} must be opened in the mode "a"')
        protection.streams.append(file)
        file = file.name
    else:
        protection.paths.add(os.path.realpath(file))
    protection.call("protect_file", os.fsencode(file))
