/* What checkpoints of 64 MiB a rank cost, with the kit's settings in the environment. Prints
 * "name value" lines: the memory beyond the state, and how long odd and even commits hold the
 * program.
 */
#include <mpi-ext.h>
#include <stdio.h>
#include <string.h>

#include "timing.h"

enum { STATE_BYTES = 64 << 20, PAIRS = 9 };

static char* state;
static double start_kib;

static double peak_kib(void) {
  char line[256];
  double peak = -1;
  FILE* facts = fopen("/proc/self/status", "r");
  while (facts && fgets(line, sizeof line, facts) && sscanf(line, "VmHWM: %lf", &peak) != 1)
    continue;
  if (!facts || peak < 0) MPI_Abort(MPI_COMM_WORLD, 1);
  fclose(facts);
  return peak;
}

static void commit(int unused) {
  (void)unused;
  MPIX_Recovery_commit(MPI_COMM_WORLD);
}

/* It stands for the computing during which a write ends. */
static void flush(int unused) {
  (void)unused;
  if (getenv("BULKHEAD_RECOVERY_DIRECTORY")) MPIX_Recovery_flush(MPI_COMM_WORLD);
}

static int measure(void* unused) {
  (void)unused;
  const char* const names[] = {"odd_ms", "even_ms", "rest_of_write_ms"};
  double seconds[3][PAIRS];
  MPI_Count version;
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPIX_Recovery_protect(MPI_COMM_WORLD, 0, state, STATE_BYTES, MPI_BYTE);
  for (int pair = 0; pair < PAIRS; ++pair) {
    for (int kind = 0; kind < 3; ++kind) {
      seconds[kind][pair] = slowest_rank_seconds(MPI_COMM_WORLD, kind < 2 ? commit : flush, 0, 1);
    }
  }
  memset(state, 0, STATE_BYTES);
  MPIX_Recovery_restore(MPI_COMM_WORLD, &version);
  if (version != 2L * PAIRS || state[STATE_BYTES - 1] != 1) return 1;

  double beyond = (peak_kib() - start_kib) * 1024 / STATE_BYTES;
  MPI_Allreduce(MPI_IN_PLACE, &beyond, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("beyond %.4f\n", beyond);
  for (int kind = 0; kind < 3 && rank == 0; ++kind) {
    qsort(seconds[kind], PAIRS, sizeof(double), ascending);
    printf("%s %.3f\n", names[kind], 1e3 * seconds[kind][PAIRS / 2]);
  }
  return 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  state = malloc(STATE_BYTES);
  if (!state) return MPI_Abort(MPI_COMM_WORLD, 2);
  memset(state, 1, STATE_BYTES);
  start_kib = peak_kib();
  MPIX_Recovery_run(measure, NULL, MPI_INFO_NULL);
  free(state);
  return MPI_Finalize();
}
