/* A rank lets its neighbours trace it only if they would read its memory, and only until it
 * finalizes. The test stands in for the C library's calls, so it needs no Yama. */
// run: BULKHEAD_TRANSPORTS=auto -n 2 -- as_needed
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- allowed
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=off -n 2 -- not_allowed
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 1 -- not_allowed
// run: BULKHEAD_TRANSPORTS=tcp BULKHEAD_SINGLE_COPY=on -n 2 -- not_allowed
#define _GNU_SOURCE
#include <linux/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 1 << 20 };

static unsigned long tracer;
static int tries_to_read;

int prctl(int option, unsigned long a, unsigned long b, unsigned long c, unsigned long d) {
  if (option != PR_SET_PTRACER) return (int)syscall(SYS_prctl, option, a, b, c, d);
  tracer = a;
  return 0;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec* ours, unsigned long our_count,
                         const struct iovec* theirs, unsigned long their_count,
                         unsigned long flags) {
  tries_to_read = 1;
  return syscall(SYS_process_vm_readv, pid, ours, our_count, theirs, their_count, flags);
}

int main(int argc, char** argv) {
  static char out[LARGE], in[LARGE];
  int rank, size;
  MPI_Request request;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  /* The first to receive has a long send of its own in flight, and so would read. */
  OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_Sendrecv(NULL, 0, MPI_BYTE, size - 1 - rank, 1, NULL, 0, MPI_BYTE, size - 1 - rank, 1,
                  MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Isend(out, LARGE, MPI_BYTE, size - 1 - rank, 0, MPI_COMM_WORLD, &request));
  OK(MPI_Recv(in, LARGE, MPI_BYTE, size - 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Allreduce(MPI_IN_PLACE, &tries_to_read, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD));

#ifdef TEST_OWN_NAMESPACES
  CHECK(!tries_to_read); /* The neighbour's pid would be this rank's own. */
#else
  if (strcmp(argv[1], "as_needed") != 0) CHECK_EQ(tries_to_read, strcmp(argv[1], "allowed") == 0);
#endif
  CHECK_EQ(tracer, tries_to_read ? getppid() : 0);
  OK(MPI_Finalize());
  return tracer != 0;
}
