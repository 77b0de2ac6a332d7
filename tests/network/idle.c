/* Two ranks share memory, and have a network open that carries nothing. Their calls must not poll
 * it, and must still notice when it has something. test_idle.py runs this. */
#define _GNU_SOURCE
#include <sys/epoll.h>

#include "ft/faults.h"

enum { ROUNDS = 20000 };
static __thread int polls;

int epoll_wait(int set, struct epoll_event* events, int most, int milliseconds) {
  ++polls;
  return epoll_pwait(set, events, most, milliseconds, NULL);
}

static void make_progress(void) {
  int found;
  OK(MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE));
}

int main(int argc, char** argv) {
  MPI_Comm other;
  int word = 0, found = 0;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_get_parent(&other));
  if (other != MPI_COMM_NULL) {
    OK(MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE));
    usleep(50000);
    OK(MPI_Send(&word, 1, MPI_INT, 1, 0, other));
    return MPI_Finalize();
  }
  OK(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                    MPI_ERRCODES_IGNORE));
  CHECK(polls > 0);
  /* The last messages of the spawn may come late. */
  for (int tries = 0; polls > ROUNDS / 100 || tries == 0; ++tries) {
    CHECK(tries < 20);
    polls = 0;
    for (int round = 0; round < ROUNDS; ++round) make_progress();
  }
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 0) OK(MPI_Send(&word, 1, MPI_INT, 0, 0, other));
  while (rank == 1 && !found) OK(MPI_Iprobe(0, 0, other, &found, MPI_STATUS_IGNORE));
  if (rank == 1) OK(MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE));
  return MPI_Finalize();
}
