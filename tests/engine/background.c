/* A rank that stays out of the library still sends, receives and answers. Each step would hang
 * otherwise: the absent rank comes back only on a signal that its peer sends after completing. */
// run: -n 2
// run: -n 2 -- multiple
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { COUNT = 1 << 20, STREAM = 27 };
static int words[COUNT];

int main(int argc, char** argv) {
  sigset_t wake;
  int rank, provided, signal_number, pid = getpid();
  sigemptyset(&wake);
  sigaddset(&wake, SIGUSR1);
  OK(MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided));
  /* After the start: no thread of the library may take the program's signals. */
  sigprocmask(SIG_BLOCK, &wake, NULL);
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD));

  for (int sender = 0; sender < 2; sender++) {
    MPI_Request request;
    for (int i = 0; i < COUNT; i++) words[i] = rank == sender ? i + sender : -1;
    if (rank == sender) {
      OK(MPI_Issend(words, COUNT, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request));
    } else {
      OK(MPI_Irecv(words, COUNT, MPI_INT, sender, 0, MPI_COMM_WORLD, &request));
    }
    if (rank == 0) CHECK_EQ(sigwait(&wake, &signal_number), 0);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (rank == 1) CHECK_EQ(kill(pid, SIGUSR1), 0);
    CHECK_EQ(words[COUNT - 1], COUNT - 1 + sender);
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }

  /* Small sends in a row are batched; the last of them must not wait for the sender's next call. */
  MPI_Request requests[STREAM];
  for (int i = 0; i < STREAM; i++) {
    if (rank == 0) OK(MPI_Isend(&words[i], 1, MPI_INT, 1, 1, MPI_COMM_WORLD, &requests[i]));
    if (rank == 1)
      OK(MPI_Irecv(&words[STREAM + i], 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[i]));
  }
  if (rank == 0) CHECK_EQ(sigwait(&wake, &signal_number), 0);
  OK(MPI_Waitall(STREAM, requests, MPI_STATUSES_IGNORE));
  if (rank == 1) CHECK_EQ(kill(pid, SIGUSR1), 0);
  if (rank == 1) CHECK(memcmp(words, words + STREAM, STREAM * sizeof *words) == 0);
  return MPI_Finalize();
}
