/* What the recovery kit costs. Prints "name value" lines. The last rank is a spare.
 *
 *   kit commit    A commit of 64 MiB a rank, beside copying and sending it by hand
 *   kit recover   From a kill to the end of the first new step, with 1 MiB a rank
 *   kit memory    Resident memory over 10,000 commits of 1 MiB a rank
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "timing.h"

enum { PAIRS = 15, COMMITS = 10000, WARM_UP = 100 };

static MPI_Comm comm;
static int rank, size, bytes;
static char* data;

/* The same clock for all ranks of a machine. */
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void save(int by_hand) {
  char *own = data + bytes, *neighbours = own + bytes;
  if (!by_hand) {
    MPIX_Recovery_commit(comm);
    return;
  }
  memcpy(own, data, bytes);
  MPI_Sendrecv(own, bytes, MPI_BYTE, (rank + 1) % size, 0, neighbours, bytes, MPI_BYTE,
               (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
}

static void compare_commits(void) {
  double seconds[2][PAIRS];
  for (int turn = 0; turn < 2 * PAIRS; ++turn) {
    seconds[turn % 2][turn / 2] = slowest_rank_seconds(comm, save, turn % 2, 1);
  }
  for (int by_hand = 0; by_hand < 2 && rank == 0; ++by_hand) {
    qsort(seconds[by_hand], PAIRS, sizeof(double), ascending);
    printf("%s %.3f\n", by_hand ? "by_hand_ms" : "commit_ms", 1e3 * seconds[by_hand][PAIRS / 2]);
  }
}

/* Rank 1 dies just after telling rank 0 the time. */
static double lose_a_rank(void) {
  int flag = 1;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPIX_Comm_agree(comm, &flag);
  double killed_at = now();
  if (rank == 1) MPI_Send(&killed_at, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  if (rank == 1) raise(SIGKILL);
  MPI_Barrier(comm);
  if (rank == 0) MPI_Recv(&killed_at, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPIX_Recovery_repair(&comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL);
  return killed_at;
}

static void recover(int is_replacement) {
  double killed_at = 0;
  if (!is_replacement) {
    MPIX_Recovery_commit(comm);
    killed_at = lose_a_rank();
  }
  MPI_Count version;
  MPIX_Recovery_restore(comm, &version);
  int restored = data[bytes - 1] == rank + 1;
  MPI_Allreduce(MPI_IN_PLACE, &restored, 1, MPI_INT, MPI_MIN, comm);
  if (rank == 0 && restored) printf("recover_ms %.3f\n", 1e3 * (now() - killed_at));
}

static void print_resident_after(const char* name, int commits) {
  long pages = 0;
  for (int commit = 0; commit < commits; ++commit) MPIX_Recovery_commit(comm);
  FILE* facts = fopen("/proc/self/statm", "r");
  if (!facts || fscanf(facts, "%*d %ld", &pages) != 1) MPI_Abort(comm, 1);
  fclose(facts);
  MPI_Allreduce(MPI_IN_PLACE, &pages, 1, MPI_LONG, MPI_MAX, comm);
  if (rank == 0) printf("%s %ld\n", name, pages * sysconf(_SC_PAGESIZE) / 1024);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const char* what = argc == 2 ? argv[1] : "";
  bytes = (strcmp(what, "commit") == 0 ? 64 : 1) << 20;
  data = calloc(3, bytes);
  if (!data) return MPI_Abort(MPI_COMM_WORLD, 2);

  int is_replacement;
  MPIX_Recovery_begin(MPI_COMM_WORLD, 1, MPI_INFO_NULL, &comm, &is_replacement);
  if (comm != MPI_COMM_NULL) {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPIX_Recovery_protect(comm, 0, data, bytes, MPI_BYTE);
    if (!is_replacement) memset(data, rank + 1, bytes);
    if (strcmp(what, "commit") == 0) compare_commits();
    if (strcmp(what, "recover") == 0) recover(is_replacement);
    if (strcmp(what, "memory") == 0) {
      print_resident_after("early_KiB", WARM_UP);
      print_resident_after("late_KiB", COMMITS);
    }
    MPIX_Recovery_end(&comm);
  }
  free(data);
  return MPI_Finalize();
}
