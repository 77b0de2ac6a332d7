/* What counts as a death on one machine, and what does not. */
// run: BULKHEAD_FAILURE_TIMEOUT=400ms -n 5
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int failed_count(void) {
  MPI_Group failed;
  int count;
  OK(MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed));
  OK(MPI_Group_size(failed, &count));
  OK(MPI_Group_free(&failed));
  return count;
}

int main(int argc, char** argv) {
  int rank, status = -1, word = 0;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));

  /* Neither a forked child's exit nor a program that computes past the timeout is a death. */
  const pid_t child = fork();
  if (child == 0) exit(0);
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  for (const double until = MPI_Wtime() + 0.9; rank == 1 && MPI_Wtime() < until;) continue;
  OK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK_EQ(failed_count(), 0);
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &word));

  /* Two neighbours fall silent, and one leaves without finalizing. What they sent still arrives. */
  if (rank >= 2) {
    OK(MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    if (rank == 4) exit(0);
    raise(SIGSTOP);
    CHECK(!"a silent rank was left alive");
  }
  for (int dead = 2; dead < 5; dead++) {
    if (rank == 0) {
      OK(MPI_Recv(&word, 1, MPI_INT, dead, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
      CHECK_EQ(word, dead);
    }
  }
  for (int dead = 2; dead < 5; dead++) {
    CHECK_CLASS(MPI_Recv(&word, 1, MPI_INT, dead, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPIX_ERR_PROC_FAILED);
  }
  CHECK_EQ(failed_count(), 3);
  return MPI_Finalize();
}
