/* A PMPI profiler, to be preloaded. */
#include <mpi.h>
#include <stdio.h>

int MPI_Barrier(MPI_Comm comm) {
  puts("the profiler sees MPI_Barrier");
  return PMPI_Barrier(comm);
}
