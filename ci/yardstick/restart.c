/* restart MICROSECONDS: prints the time from that time of day to the end of the job's first step.
 * It reads no checkpoint, so a real restart takes longer. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

int main(int argc, char** argv) {
  int rank, one = 1;
  struct timeval now;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  gettimeofday(&now, NULL);
  const double microseconds = 1e6 * (double)now.tv_sec + (double)now.tv_usec;
  if (rank == 0 && argc == 2)
    printf("restart_ms %.3f\n", (microseconds - strtod(argv[1], NULL)) / 1e3);
  return MPI_Finalize();
}
