/* How much of a large nonblocking transfer happens while both ranks are out of the library.
 *
 *   BULKHEAD_TRANSPORTS=tcp mpiexec -n 2 overlap [MIB]
 *
 * Rank 0 sends, by default 64 MiB. Each rank posts its request, stays away for twice as long as the
 * transfer takes alone, and then waits. Away, it either sleeps, as if an accelerator or another
 * core did the work, or computes on the core that the copying needs too.
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { REPEATS = 9 };

static int rank, bytes;
static char* data;

static void rest(double seconds) {
  const time_t whole = (time_t)seconds;
  nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void compute(double seconds) {
  for (const double end = now() + seconds; now() < end;) continue;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

/* The median time that the slower rank spends inside the library. */
static double seconds_inside(void (*stay_away)(double), double seconds) {
  double inside[REPEATS];
  for (int repeat = 0; repeat < REPEATS; ++repeat) {
    MPI_Request request;
    MPI_Barrier(MPI_COMM_WORLD);
    inside[repeat] = -now();
    if (rank == 0) MPI_Isend(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Irecv(data, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    inside[repeat] += now();
    stay_away(seconds);
    inside[repeat] -= now();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    inside[repeat] += now();
  }
  MPI_Allreduce(MPI_IN_PLACE, inside, REPEATS, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  qsort(inside, REPEATS, sizeof *inside, ascending);
  return inside[REPEATS / 2];
}

int main(int argc, char** argv) {
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const long mebibytes = argc > 1 ? strtol(argv[1], NULL, 10) : 64;
  if (size != 2 || mebibytes < 1 || mebibytes > 2047 || !(data = malloc(mebibytes << 20))) {
    fprintf(stderr, "overlap needs 2 ranks, and from 1 to 2047 MiB that it can allocate\n");
    return MPI_Abort(MPI_COMM_WORLD, 2);
  }
  bytes = (int)(mebibytes << 20);
  memset(data, rank, bytes);

  const double alone = seconds_inside(compute, 0);
  const double asleep = seconds_inside(rest, 2 * alone);
  const double computing = seconds_inside(compute, 2 * alone);
  if (rank == 0) {
    printf("milliseconds inside MPI for %ld MiB: %.2f alone, %.2f asleep, %.2f computing\n",
           mebibytes, 1e3 * alone, 1e3 * asleep, 1e3 * computing);
  }
  free(data);
  return MPI_Finalize();
}
