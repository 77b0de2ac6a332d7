/* The speed of any OpenSHMEM on 2 PEs. Prints one "name microseconds" line a row. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { large = 1 << 20, batches = 5 };

static int me;
static long* words;
static char* block;
static char* local;
static long sync_words[2][SHMEM_REDUCE_SYNC_SIZE], work[2][SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1];
static volatile long sink;

static void put_quiet(void) { shmem_long_p(words, 1, 1), shmem_quiet(); }
static void get(void) { sink = shmem_long_g(words, 1); }
static void fetch_add(void) { sink = shmem_long_atomic_fetch_add(words, 1, 1); }
static void put_large(void) { shmem_putmem(block, local, large, 1), shmem_quiet(); }
static void barrier(void) { shmem_barrier_all(); }
/* The active-set form, which older libraries have too. */
static void reduce(void) {
  static int turn;
  turn ^= 1;
  shmem_long_sum_to_all(words + 8 + turn, words + 16, 1, 0, 0, 2, work[turn], sync_words[turn]);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static void row(const char* name, void (*step)(void), int repeats, int collective) {
  double times[batches];
  for (int batch = 0; batch < batches; ++batch) {
    shmem_barrier_all();
    const double start = now();
    for (int i = 0; i < repeats && (collective || me == 0); ++i) step();
    times[batch] = (now() - start) / repeats;
  }
  qsort(times, batches, sizeof *times, ascending);
  if (me == 0) printf("%s %.4f\n", name, times[batches / 2]), fflush(stdout);
}

int main(void) {
  for (int i = 0; i < SHMEM_REDUCE_SYNC_SIZE; ++i) {
    sync_words[0][i] = sync_words[1][i] = SHMEM_SYNC_VALUE;
  }
  shmem_init();
  me = shmem_my_pe();
  words = shmem_calloc(32, sizeof *words);
  block = shmem_malloc(large);
  local = malloc(large);
  if (shmem_n_pes() != 2 || !words || !block || !local) shmem_global_exit(2);
  memset(local, 1, large);
  row("put_quiet_8B", put_quiet, 50000, 0);
  row("get_8B", get, 10000, 0);
  row("fetch_add", fetch_add, 50000, 0);
  row("put_1MiB", put_large, 100, 0);
  row("barrier", barrier, 2000, 1);
  row("reduce_8B", reduce, 2000, 1);
  shmem_finalize();
  return 0;
}
