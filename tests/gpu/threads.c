// run: -n 2
// Threads that each use a device of their own choice, one of which loads the driver while the
// others are already communicating.
#include <pthread.h>

#include "patterns.h"

enum { THREADS = 4, ROUNDS = 30 };

static void* exchange(void* argument) {
  const int thread = *(int*)argument;
  for (int round = 0; round < ROUNDS; ++round) {
    const int bytes = 1 << (3 + (round + thread) % 18);
    const enum memory_kind kind = round < 3 * thread ? PAGEABLE : DEVICE;
    const struct buffer out = filled(kind, thread, bytes, round + rank);
    const struct buffer in = buffer_make(kind, thread + round, bytes);
    OK(MPI_Sendrecv(out.bytes, bytes, MPI_BYTE, 1 - rank, thread, in.bytes, bytes, MPI_BYTE,
                    1 - rank, thread, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK(holds(in, bytes, round + 1 - rank));
    buffer_free(out);
    buffer_free(in);
  }
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  int numbers[THREADS], level = 0;
  OK(MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  for (int i = 0; i < THREADS; ++i) {
    numbers[i] = THREADS - 1 - i;
    OK(pthread_create(&threads[i], NULL, exchange, &numbers[i]));
  }
  for (int i = 0; i < THREADS; ++i) OK(pthread_join(threads[i], NULL));
  return MPI_Finalize();
}
