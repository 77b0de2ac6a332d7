/* The last rank dies while all others are sending it long messages. The rendezvous of some versions
 * of UCX would crash then, unless they have a cache of registrations. */
// run: -n 3 -- senders_go_on
// run: UCX_MEM_EVENTS=no -n 3 -- senders_go_on
// run: UCX_RCACHE_ENABLE=no -n 3 -- senders_go_on
#include "ft/faults.h"

enum { BYTES = 16 << 20, SENDERS = 2 };

static void senders_go_on(void) {
  static char buffers[SENDERS][BYTES];
  if (rank == SENDERS) {
    MPI_Request requests[SENDERS];
    for (int from = 0; from < SENDERS; ++from) {
      OK(MPI_Irecv(buffers[from], BYTES, MPI_BYTE, from, 0, comm, &requests[from]));
    }
    for (int done; !*(volatile char*)buffers[SENDERS - 1];) {
      OK(MPI_Testall(SENDERS, requests, &done, MPI_STATUSES_IGNORE));
    }
    raise(SIGKILL);
  }
  int code = MPI_SUCCESS;
  buffers[0][0] = 1;
  while (code == MPI_SUCCESS) code = MPI_Send(buffers[0], BYTES, MPI_BYTE, SENDERS, 0, comm);
  CHECK_CLASS(code, FAILED);
  MPI_Comm rest;
  OK(MPIX_Comm_shrink(comm, &rest));
  CHECK_EQ(comm_size(rest), SENDERS);
  check_works(rest);
  OK(MPI_Comm_free(&rest));
}

MAIN(CASE(senders_go_on))
