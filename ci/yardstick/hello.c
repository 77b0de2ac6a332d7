/* The shortest job; compare times it from outside. Prints rank 0's peak resident memory. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank;
  long kib = 0;
  char line[256];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kib);
  if (rank == 0) printf("rank_memory_KiB %ld\n", kib);
  return MPI_Finalize();
}
