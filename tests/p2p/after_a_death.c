/* Wildcards, cancels and buffered sends when a sender has died with a message only offered. */
// run: -n 3
#include <signal.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

/* The receiver frees the communicator with the offer in it; the cancel must still be answered. */
static void cancel_into_the_void(int rank) {
  MPI_Comm copy;
  MPI_Request request;
  MPI_Status status;
  int cancelled = 0;
  OK(MPI_Comm_dup(WORLD, &copy));
  if (rank == 0) OK(MPI_Issend(&rank, 1, MPI_INT, 1, 0, copy, &request));
  if (rank == 1) OK(MPI_Probe(0, 0, copy, MPI_STATUS_IGNORE));
  OK(MPI_Comm_free(&copy));
  OK(MPI_Barrier(WORLD));
  if (rank != 0) return;
  OK(MPI_Cancel(&request));
  OK(MPI_Wait(&request, &status));
  OK(MPI_Test_cancelled(&status, &cancelled));
  CHECK(cancelled);
}

static void survive(void) {
  MPI_Request requests[2];
  MPI_Status status;
  int word = 0, index = -1, flag = 1, code;
  OK(MPI_Probe(2, 1, WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Send(NULL, 0, MPI_INT, 2, 0, WORLD));
  OK(MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &requests[0]));
  CHECK_CLASS(MPI_Wait(&requests[0], &status), MPIX_ERR_PROC_FAILED_PENDING);

  OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[1]));
  OK(MPI_Waitany(2, requests, &index, &status));
  CHECK_EQ(index, 1);
  OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD));
  while ((code = MPI_Wait(&requests[0], &status)) != MPI_SUCCESS) {
    CHECK_CLASS(code, MPIX_ERR_PROC_FAILED_PENDING);
  }
  CHECK(word == 1 && status.MPI_SOURCE == 1);

  OK(MPIX_Comm_failure_ack(WORLD));
  OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &status));
  CHECK(!flag);

  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  OK(MPI_Bsend_init(&word, 1, MPI_INT, 2, 0, WORLD, &requests[0]));
  OK(MPI_Start(&requests[0]));
  CHECK_CLASS(MPI_Wait(&requests[0], &status), MPIX_ERR_PROC_FAILED);
  OK(MPI_Request_free(&requests[0]));
}

int main(int argc, char** argv) {
  MPI_Request offer;
  int rank, flag = 1;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(WORLD, &rank));
  OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
  cancel_into_the_void(rank);
  OK(MPIX_Comm_agree(WORLD, &flag));

  if (rank == 0) survive();
  if (rank == 2) OK(MPI_Issend(&rank, 1, MPI_INT, 0, 1, WORLD, &offer));
  if (rank > 0) OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE));
  if (rank == 2) raise(SIGKILL);
  if (rank == 1) OK(MPI_Send(&rank, 1, MPI_INT, 0, 5, WORLD));
  return MPI_Finalize();
}
