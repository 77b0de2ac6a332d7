// Threads share one epoch, and each one's flush covers its own accesses.
// run: -n 2
#include <pthread.h>

#include "windows.h"

enum { threads = 3, rounds = 300 };
static Window window;

static void* work(void* argument) {
  const long own = (long)argument, one = 1;
  for (long round = 1; round <= rounds; ++round) {
    const int target = (int)(round + own) % size;
    const MPI_Aint counter = window.start[target];
    const MPI_Aint slot = counter + (1 + rank * threads + own) * (MPI_Aint)sizeof(long);
    long back = 0;
    OK(MPI_Accumulate(&one, 1, MPI_LONG, target, counter, 1, MPI_LONG, MPI_SUM, window.win));
    OK(MPI_Put(&round, 1, MPI_LONG, target, slot, 1, MPI_LONG, window.win));
    OK(MPI_Win_flush(target, window.win));
    OK(MPI_Get(&back, 1, MPI_LONG, target, slot, 1, MPI_LONG, window.win));
    OK(MPI_Win_flush_all(window.win));
    CHECK_EQ(back, round);
  }
  return NULL;
}

int main(int argc, char** argv) {
  int provided;
  OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  for (int f = 0; f < flavor_count; ++f) {
    pthread_t workers[threads];
    window = open_window(flavors[f], sizeof(long) * (1 + size * threads));
    OK(MPI_Win_lock_all(0, window.win));
    for (long t = 0; t < threads; ++t) CHECK(!pthread_create(&workers[t], NULL, work, (void*)t));
    for (long t = 0; t < threads; ++t) CHECK(!pthread_join(workers[t], NULL));
    OK(MPI_Win_unlock_all(window.win));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_EQ(*(long*)window.memory, threads * rounds);
    OK(close_window(&window));
  }
  OK(MPI_Finalize());
  return 0;
}
