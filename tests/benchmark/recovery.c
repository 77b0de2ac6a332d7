/* What the recovery kit costs. Needs at least three ranks, of which the last is a spare.
 *
 *   mpiexec -n 3 recovery 64    A commit of 64 MiB a rank, beside copying and sending it by hand
 *   mpiexec -n 9 recovery 1     and the time from a kill to the end of the restore.
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { REPEATS = 20 };

/* The same clock for all ranks of a machine. */
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void compare_commits(MPI_Comm comm, char* data, int bytes) {
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  char *own = data + bytes, *neighbours = own + bytes;
  double best[2] = {1e9, 1e9};
  for (int repeat = 0; repeat < 2 * REPEATS; ++repeat) {
    MPI_Barrier(comm);
    const double began = now();
    if (repeat % 2) {
      MPIX_Recovery_commit(comm);
    } else {
      memcpy(own, data, bytes);
      MPI_Sendrecv(own, bytes, MPI_BYTE, (rank + 1) % size, 0, neighbours, bytes, MPI_BYTE,
                   (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(comm);
    const double taken = now() - began;
    if (taken < best[repeat % 2]) best[repeat % 2] = taken;
  }
  if (rank != 0) return;
  printf("by hand %.2f ms, commit %.2f ms, ratio %.2f\n", 1e3 * best[0], 1e3 * best[1],
         best[1] / best[0]);
}

/* Rank 1 dies just after telling rank 0 the time. */
static double lose_a_rank(MPI_Comm* comm, int rank) {
  int flag = 1;
  MPIX_Comm_agree(*comm, &flag);
  double killed_at = now();
  if (rank == 1) MPI_Send(&killed_at, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  if (rank == 1) raise(SIGKILL);
  MPI_Barrier(*comm);
  if (rank == 0) MPI_Recv(&killed_at, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPIX_Recovery_repair(comm);
  return killed_at;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size, is_replacement;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int mebibytes = argc == 2 ? atoi(argv[1]) : 0;
  const int bytes = mebibytes >= 1 && mebibytes <= 512 ? mebibytes << 20 : 0;
  char* data = bytes > 0 && size >= 3 ? malloc(3 * (size_t)bytes) : NULL;
  if (!data) {
    fprintf(stderr, "usage: mpiexec -n RANKS(3 or more) recovery MEBIBYTES(1 to 512)\n");
    return MPI_Abort(MPI_COMM_WORLD, 2);
  }
  memset(data, rank + 1, bytes);

  MPI_Comm comm;
  MPIX_Recovery_begin(MPI_COMM_WORLD, 1, MPI_INFO_NULL, &comm, &is_replacement);
  MPIX_Recovery_protect(comm, 0, data, bytes, MPI_BYTE);
  double killed_at = 0;
  if (!is_replacement) {
    compare_commits(comm, data, bytes);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    killed_at = lose_a_rank(&comm, rank);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  }
  MPI_Count version;
  MPIX_Recovery_restore(comm, &version);
  MPI_Barrier(comm);
  if (rank == 0) printf("from kill to restored %.2f ms\n", 1e3 * (now() - killed_at));
  MPIX_Recovery_end(&comm);
  free(data);
  return MPI_Finalize();
}
