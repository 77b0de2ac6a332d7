"""The recovery kit's C calls on MPI_COMM_WORLD.

They go to Bulkhead's own library, whichever interface mpi4py was built for. So handles and error
classes here are those of the standard ABI.
"""
import ctypes
from collections.abc import Mapping
from typing import Any

import bulkhead_mpi4py  # type: ignore # noqa: F401
from mpi4py import MPI  # type: ignore

# mpi4py has loaded it. A call releases the interpreter's lock.
_library = ctypes.CDLL("libmpi_abi.so.1")

WORLD = ctypes.c_void_p(0x101)
BYTE = ctypes.c_void_p(0x247)
ORDER_C = 12
ERR_OTHER = 16
_FAILURES = range(101, 104)
# By call and error class.
_MEANINGS = {
    ("restore", 15): "the state's arrays or Parts do not fit those of the checkpoint",
    ("restore", 35): "no checkpoint on disk can be used, or an output file is too short for it",
    ("repair", ERR_OTHER): "another rank has left recovery.run",
}

MemoryFunction = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int,
                                  ctypes.POINTER(ctypes.c_int64), ctypes.POINTER(ctypes.c_void_p),
                                  ctypes.c_void_p)


class RecoveryError(RuntimeError):
    """What no repair can cure. `code` is the error class, as in Bulkhead's mpi.h."""

    def __init__(self, message: str, code: int = ERR_OTHER) -> None:
        super().__init__(message)
        self.code = code


def _check(name: str, code: int) -> None:
    if code in _FAILURES:
        raise MPI.Exception(MPI.ERR_PROC_FAILED + code - _FAILURES[0])
    if code != 0:
        text = ctypes.create_string_buffer(1024)
        _library.MPI_Error_string(code, text, ctypes.byref(ctypes.c_int()))
        meaning = _MEANINGS.get((name, code), text.value.decode(errors="replace"))
        raise RecoveryError(f"{name}: {meaning}", code)


def call(name: str, *arguments: Any) -> None:
    """A failure that a repair can cure is an MPI.Exception."""
    _check(name, getattr(_library, "MPIX_Recovery_" + name)(*arguments))


def begin(options: Mapping[str, object]) -> None:
    info = ctypes.c_void_p()
    _check("begin", _library.MPI_Info_create(ctypes.byref(info)))
    try:
        for key, value in options.items():
            text = ("on" if value else "off") if isinstance(value, bool) else str(value)
            _check(key, _library.MPI_Info_set(info, f"recovery_{key}".encode(),
                                              text.encode(errors="surrogateescape")))
        call("begin_world", info, ctypes.byref(ctypes.c_int()))
    finally:
        _library.MPI_Info_free(ctypes.byref(info))


def call_on_handle(name: str) -> None:
    """For the calls that may change the handle, which MPI_COMM_WORLD's outlasts."""
    call(name, ctypes.byref(ctypes.c_void_p(WORLD.value)))
