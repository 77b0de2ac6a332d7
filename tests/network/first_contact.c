/* Most ranks die at a random moment while everyone connects to everyone for the first time. */
// run: -n 10
#include <time.h>

#include "../ft/faults.h"

enum { SURVIVORS = 4, MOST_RANKS = 64, WORDS = 20000 };

static void die_within(long microseconds) {
  for (int skipped = 0; skipped < rank; ++skipped) test_random();
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec when = {.it_value.tv_nsec = 1000 * (1 + test_random() % microseconds)};
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}

int main(void) {
  static int out[WORDS], in[MOST_RANKS][WORDS];
  MPI_Request requests[MOST_RANKS][2];
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  CHECK(size <= MOST_RANKS);
  meet();
  if (rank >= SURVIVORS) die_within(8000);

  out[WORDS - 1] = rank + 1;
  for (int peer = 0; peer < size; ++peer) {
    OK(MPI_Irecv(in[peer], WORDS, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[peer][0]));
    OK(MPI_Isend(out, WORDS, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[peer][1]));
  }
  for (int peer = 0; peer < size; ++peer) {
    for (int way = 0; way < 2; ++way) {
      const int code = MPI_Wait(&requests[peer][way], MPI_STATUS_IGNORE);
      CHECK(code == MPI_SUCCESS || (code == FAILED && peer >= SURVIVORS));
      if (code == MPI_SUCCESS && way == 0) CHECK_EQ(in[peer][WORDS - 1], peer + 1);
    }
  }

  await_deaths(size - SURVIVORS);
  MPI_Comm shrunk;
  OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk));
  CHECK_EQ(member_digits(shrunk), 1234);
  check_works(shrunk);
  return MPI_Finalize();
}
