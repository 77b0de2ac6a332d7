/* The last rank kills itself, and the others count who is left. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank, ranks, count = 1;
  MPI_Comm survivors;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (rank == ranks - 1) raise(SIGKILL);
  if (MPI_Barrier(MPI_COMM_WORLD) != MPIX_ERR_PROC_FAILED) return 1;
  MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, survivors);
  if (rank == 0) printf("%d of %d survive\n", count, ranks);
  return MPI_Finalize();
}
