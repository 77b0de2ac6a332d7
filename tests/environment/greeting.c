/* A small program for the tests of headers and binary interfaces; it is valid C99 and C++. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  static char library[MPI_MAX_LIBRARY_VERSION_STRING];
  int rank, sum, count, length;
  double values[3] = {1, 2, 3};
  MPI_Status status;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Sendrecv_replace(values, 3, MPI_DOUBLE, 1 - rank, 5, MPI_ANY_SOURCE, MPI_ANY_TAG,
                       MPI_COMM_WORLD, &status);
  MPI_Get_count(&status, MPI_DOUBLE, &count);
  sum = rank + 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Get_library_version(library, &length);
  if (rank == 0) {
    printf("%.8s: sum %d, %d from %d with tag %d\n", library, sum, count, status.MPI_SOURCE,
           status.MPI_TAG);
  }
  return MPI_Finalize();
}
