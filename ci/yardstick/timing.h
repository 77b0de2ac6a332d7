/* How the benchmarks here time one step of a job. */
#pragma once

#include <mpi.h>
#include <stdlib.h>

static inline double slowest_rank_seconds(MPI_Comm comm, void (*step)(int), int argument,
                                          long repeats) {
  MPI_Barrier(comm);
  double seconds = -MPI_Wtime();
  for (long i = 0; i < repeats; i++) step(argument);
  seconds += MPI_Wtime();
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
  return seconds;
}

static inline int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/* The median over five batches of at least `batch_seconds` each. */
static inline double step_microseconds(MPI_Comm comm, void (*step)(int), int argument,
                                       double batch_seconds) {
  enum { BATCHES = 5 };
  long repeats = 1;
  double seconds[BATCHES];
  step(argument);
  while (slowest_rank_seconds(comm, step, argument, repeats) < batch_seconds) repeats *= 2;
  for (int i = 0; i < BATCHES; i++)
    seconds[i] = slowest_rank_seconds(comm, step, argument, repeats);
  qsort(seconds, BATCHES, sizeof *seconds, ascending);
  return seconds[BATCHES / 2] * 1e6 / (double)repeats;
}
