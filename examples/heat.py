"""Heat flow on a plate, with the recovery kit.

The checksum at the end depends neither on the number of ranks nor on who died.

    mpiexec -n 4 --spares 2 --inject 'kill:rank=1,call=MPI_Sendrecv,nth=900' python heat.py
"""
import argparse
from types import SimpleNamespace
from typing import Any

import numpy  # type: ignore
from bulkhead import recovery  # type: ignore
from mpi4py import MPI  # type: ignore

world = MPI.COMM_WORLD


def relax(plate: Any, up: int, down: int) -> None:
    world.Sendrecv(plate[1], up, recvbuf=plate[-1], source=down)
    world.Sendrecv(plate[-2], down, recvbuf=plate[0], source=up)
    plate[1:-1, 1:-1] = 0.2 * (plate[1:-1, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
                               + plate[:-2, 1:-1] + plate[2:, 1:-1])


def simulate(side: int, steps: int) -> None:
    rank, busy = world.Get_rank(), min(world.Get_size(), side)
    first, end = (min(each, busy) * side // busy for each in (rank, rank + 1))
    up = rank - 1 if 0 < rank < busy else MPI.PROC_NULL
    down = rank + 1 if rank + 1 < busy else MPI.PROC_NULL

    # This rank's rows, and one of each neighbour's. The plate is warm, with hot squares.
    plate = numpy.zeros((end - first + 2, side))
    rows, columns = numpy.ogrid[first:end, :side]
    plate[1:-1, 1:-1] = numpy.where((rows // 16 + columns // 16) % 3, 20, 100)[:, 1:-1]

    state = SimpleNamespace(rows=plate[1:-1])
    for _ in recovery.loop(state, steps, parts={"rows": recovery.Part((side, side), (first, 0))}):
        relax(plate, up, down)

    bits = state.rows.view(numpy.uint64)
    weights = (2 * (rows * side + columns) + 1).astype(numpy.uint64)
    checksum = world.reduce(int(((bits ^ bits >> numpy.uint64(29)) * weights).sum()))
    if rank == 0:
        print(f"checksum {checksum % 2**64:016x}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args()
    if options.side < 3 or options.steps < 0:
        parser.error("--side must be at least 3, and --steps at least 0")
    recovery.run(lambda: simulate(options.side, options.steps),
                 name=f"heat.py {options.side} {options.steps}", copies=2, death_after_end="ignore")
