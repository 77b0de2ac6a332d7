"""Binds mpi4py's fault tolerance methods and error classes to Bulkhead.

Ready-made builds of mpi4py leave ULFM out: Revoke is not implemented, Agree is an allreduce and
Shrink a dup. Importing this module replaces them. For a program that does not import it:

    mpiexec --mpich-abi -n 4 python -m bulkhead_mpi4py program.py
"""
import ctypes
import gc
from typing import Any

from mpi4py import MPI  # type: ignore

# Looks in the libraries that mpi4py is linked to. A call releases the interpreter's lock.
_library = ctypes.CDLL(MPI.__file__)
_Handle = ctypes.c_int if MPI._sizeof(MPI.Comm) == ctypes.sizeof(ctypes.c_int) else ctypes.c_void_p


def _call(name: str, comm: Any, *arguments: Any) -> None:
    code = getattr(_library, "MPIX_Comm_" + name)(_Handle(comm.handle), *arguments)
    if code != MPI.SUCCESS:
        raise MPI.Exception(code)


def _place_of(handle_holder: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(MPI._addressof(handle_holder))


class _Agreement(MPI.Request):
    """Keeps the flag's memory in place while the library may write to it."""
    flag: ctypes.c_int


def Revoke(self: Any) -> None:
    """Ends all pending and later communication on the communicator, at every member."""
    _call("revoke", self)


def Is_revoked(self: Any) -> bool:
    """Tells whether a revoke has reached this process."""
    flag = ctypes.c_int()
    _call("is_revoked", self, ctypes.byref(flag))
    return bool(flag)


def Get_failed(self: Any) -> Any:
    """Gives the group of the members that this process knows to have failed."""
    failed = MPI.Group()
    _call("get_failed", self, _place_of(failed))
    return failed


def Ack_failed(self: Any, num_to_ack: Any = None) -> int:
    """Acknowledges that many failures, or all known ones, and gives how many are acknowledged."""
    most = 2**31 - 1
    count = ctypes.c_int()
    _call("ack_failed", self, most if num_to_ack is None else min(num_to_ack, most),
          ctypes.byref(count))
    return count.value


def Agree(self: Any, flag: int) -> int:
    """Gives the bitwise AND of the survivors' flags, or raises the same error at all of them."""
    value = ctypes.c_int(flag)
    if value.value != flag:
        raise OverflowError(f"the flag {flag} does not fit a C int")
    _call("agree", self, ctypes.byref(value))
    return value.value


def Iagree(self: Any, flag: Any) -> Any:
    """Starts an agreement on `flag`, a writable buffer of one C int."""
    if memoryview(flag).nbytes != ctypes.sizeof(ctypes.c_int):
        raise ValueError("the flag must be a buffer of one C int")
    request = _Agreement()
    request.flag = ctypes.c_int.from_buffer(flag)
    _call("iagree", self, ctypes.byref(request.flag), _place_of(request))
    return request


def Shrink(self: Any) -> Any:
    """Gives a communicator of the members that have not failed."""
    survivors = MPI.Intercomm() if self.Is_inter() else MPI.Intracomm()
    _call("shrink", self, _place_of(survivors))
    return survivors


def Ishrink(self: Any) -> Any:
    """Not available: MPICH's binary interface has no such call."""
    raise NotImplementedError("MPICH's binary interface has no Ishrink; use Shrink")


def _bind() -> None:
    version = MPI.Get_library_version().splitlines()[0].rstrip("\0")
    if not version.startswith("Bulkhead"):
        raise ImportError(f'mpi4py has loaded "{version}". Start it with mpiexec --mpich-abi.')
    # The type is immutable, and the communicators that mpi4py returns must have the methods too.
    [attributes] = gc.get_referents(vars(MPI.Comm))
    for method in (Revoke, Is_revoked, Get_failed, Ack_failed, Agree, Iagree, Shrink, Ishrink):
        attributes[method.__name__] = method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(MPI.Comm))
    MPI.ERR_PROC_FAILED, MPI.ERR_PROC_FAILED_PENDING, MPI.ERR_REVOKED = 101, 102, 103


if not hasattr(MPI.Comm, "Revoke"):
    raise ImportError("bulkhead_mpi4py needs mpi4py 4.0 or later")
_bind()

if __name__ == "__main__":
    from mpi4py.run import main  # type: ignore
    main()
