/* Linked with a program, through the profiling interface. Rank SABOTEUR runs the shell command
 * SABOTAGE in the middle of the work. All output goes to the file LOG, as a launcher's own
 * channels do not survive a cut. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static int world_rank;

static void note(const char* event) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  dprintf(STDERR_FILENO, "rank %d %s at %ld.%09ld\n", world_rank, event, now.tv_sec, now.tv_nsec);
}

int MPI_Init(int* argc, char*** argv) {
  const int log = open(getenv("LOG"), O_WRONLY | O_APPEND);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  const int code = PMPI_Init(argc, argv);
  PMPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  return code;
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  static int calls;
  if (++calls == 2 && world_rank == atoi(getenv("SABOTEUR"))) {
    note("strikes");
    if (system(getenv("SABOTAGE")) != 0) note("failed to strike");
  }
  return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm* smaller) {
  note("shrinks");
  return PMPIX_Comm_shrink(comm, smaller);
}

int MPI_Finalize(void) {
  const int code = PMPI_Finalize();
  note("finalized");
  return code;
}
