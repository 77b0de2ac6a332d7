"""Each of mpi4py's ULFM methods, on 4 ranks of which the last kills itself."""
import os
import signal
from array import array
from typing import Callable

from mpi4py import MPI  # type: ignore


def error_class_of(call: Callable[[], object]) -> int:
    try:
        call()
    except MPI.Exception as error:
        return error.error_class
    return MPI.SUCCESS


world = MPI.COMM_WORLD
comm = world.Split()  # An object that mpi4py itself has made.
assert comm.Agree(~(1 << comm.rank)) == ~0b1111
assert comm.Get_failed().size == 0 and not comm.Is_revoked()
if world.rank == 3:
    comm.gather(None, root=3)
    os.kill(os.getpid(), signal.SIGKILL)
error_class_of(lambda: comm.gather(None, root=3))

assert error_class_of(lambda: comm.recv(source=3)) == MPI.ERR_PROC_FAILED == 101
assert comm.Get_failed().Translate_ranks([0], world.group) == [3]
assert error_class_of(lambda: comm.Agree(1)) == MPI.ERR_PROC_FAILED
assert comm.Ack_failed(0) == 0 and comm.Ack_failed() == 1
flag = array("i", [0b1000 | 1 << comm.rank])
comm.Iagree(flag).Wait()
assert flag[0] == 0b1000

if comm.rank == 0:
    comm.Revoke()
assert error_class_of(lambda: comm.Recv(flag, source=0)) == MPI.ERR_REVOKED == 103
assert comm.Is_revoked()
survivors = comm.Shrink()
assert survivors.allgather(world.rank) == [0, 1, 2]
assert error_class_of(lambda: survivors.send(1, dest=3)) == MPI.ERR_RANK
print("all methods work")
