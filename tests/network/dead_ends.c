/* Connections that stall, or that one end has no room for. test_dead_ends.py runs these. */
#include "sockets.h"
/* After sockets.h. */
#include <linux/filter.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "ft/faults.h"
#include "hoard.h"

static char large[LARGE];

/* Bulkhead's own connections have a port of BULKHEAD_PORTS at one end. */
static int is_bulkheads_own(int descriptor, const struct sockaddr_in* peer) {
  struct sockaddr_in own;
  int first, last;
  CHECK_EQ(sscanf(getenv("BULKHEAD_PORTS"), "%d-%d", &first, &last), 2);
  CHECK_EQ(getsockname(descriptor, (void*)&own, &(socklen_t){sizeof own}), 0);
  const int here = ntohs(own.sin_port), there = ntohs(peer->sin_port);
  return (here >= first && here <= last) || (there >= first && there <= last);
}

static int spares_side_channel;

/* This process's connections lose all that comes in, as behind a failed switch port. */
static void go_deaf(void) {
  struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
  const struct sock_fprog filter = {1, &drop};
  for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; ++descriptor) {
    if (!is_internet_socket(descriptor)) continue;
    struct sockaddr_in peer;
    if (getpeername(descriptor, (void*)&peer, &(socklen_t){sizeof peer}) != 0) continue;
    if (spares_side_channel && is_bulkheads_own(descriptor, &peer)) continue;
    if (setsockopt(descriptor, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0) {
      skip_test("this system forbids filters on TCP sockets");
    }
  }
}

static void stall(int bytes) {
  int code = MPI_SUCCESS;
  for (int round = 0; code == MPI_SUCCESS; ++round) {
    if (round == 3 && rank == 1) go_deaf();
    if (rank == 0) code = MPI_Ssend(large, bytes, MPI_BYTE, 1, 0, comm);
    if (rank == 1) code = MPI_Recv(large, bytes, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
  }
  CHECK_CLASS(code, FAILED);
  puts("told");
}

static void short_message_stalls(void) { stall(1); }
static void long_message_stalls(void) { stall(LARGE); }

static void device_stalls(void) {
  spares_side_channel = 1;
  stall(1);
}

/* Neither silence nor a stopped receiver is a stall. */
static void receiver_is_stopped(void) {
  int pid = getpid();
  OK(MPI_Bcast(&pid, 1, MPI_INT, 1, comm));
  meet();
  if (rank == 1) {
    OK(MPI_Recv(large, LARGE, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE));
    return;
  }
  MPI_Request request;
  /* A tracer's stop, for which the neighbours do not kill it. */
  if (ptrace(PTRACE_SEIZE, pid, 0, 0) != 0) skip_test("this system forbids tracing");
  CHECK_EQ(ptrace(PTRACE_INTERRUPT, pid, 0, 0), 0);
  OK(MPI_Isend(large, LARGE, MPI_BYTE, 1, 0, comm, &request));
  int done = 0;
  for (const double end = MPI_Wtime() + 3; !done && MPI_Wtime() < end; usleep(1000)) {
    OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
  }
  CHECK_EQ(ptrace(PTRACE_DETACH, pid, 0, 0), 0);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static int fillers[MOST_DESCRIPTORS], filler_count;

static void use_up_descriptors(rlim_t soft, rlim_t hard) {
  CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){soft, hard}), 0);
  while ((fillers[filler_count] = dup(STDERR_FILENO)) >= 0) ++filler_count;
}

/* The last rank has spoken to few of the others. Gives how many of their sends to it failed. */
static int all_send_to_last(void) {
  const int last = size - 1;
  int code = MPI_SUCCESS, senders = ~0, refused = 0;
  meet();
  if (rank != last) code = MPI_Send(&rank, 1, MPI_INT, last, 0, comm);
  if (code != MPI_SUCCESS) CHECK_CLASS(code, MPI_ERR_NO_MEM), senders = ~(1 << rank);
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &senders));
  for (int sender = 0, value; sender < last; ++sender) {
    refused += !(senders >> sender & 1);
    if (rank != last || !(senders >> sender & 1)) continue;
    OK(MPI_Recv(&value, 1, MPI_INT, sender, 0, comm, MPI_STATUS_IGNORE));
    CHECK_EQ(value, sender);
  }
  return refused;
}

static void soft_limit_is_raised(void) {
  if (rank == size - 1) use_up_descriptors(64, 512);
  CHECK_EQ(all_send_to_last(), 0);
}

static void hard_limit_refuses_senders(void) {
  if (rank == size - 1) use_up_descriptors(64, 64);
  CHECK(all_send_to_last() > 0);
  /* Once there is room, and the refusal is no longer remembered, the same sends succeed. */
  while (filler_count > 0) close(fillers[--filler_count]);
  while (all_send_to_last() > 0) usleep(100000);
}

static void no_memory_refuses_senders(void) {
  struct rlimit usual;
  if (rank == size - 1) {
    grow_stack();
    CHECK_EQ(getrlimit(RLIMIT_AS, &usual), 0);
    CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){0, usual.rlim_max}), 0);
    take_hoard();
  }
  CHECK(all_send_to_last() > 0);
  if (rank == size - 1) CHECK_EQ(setrlimit(RLIMIT_AS, &usual), 0), release_hoard();
}

static void hard_limit_is_fatal(void) {
  OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_ARE_FATAL));
  if (rank == size - 1) use_up_descriptors(64, 64);
  all_send_to_last();
}

/* Its spare descriptors have numbers above the limit, so it cannot even refuse a call. */
static void no_descriptor_at_all(void) {
  meet();
  if (rank == size - 1) use_up_descriptors(3, 3);
  meet();
  if (rank == size - 1) signal_from(rank); /* Never returns. */
  for (int code = MPI_SUCCESS; class_of(code) != FAILED;) {
    code = MPI_Ssend(NULL, 0, MPI_INT, size - 1, 0, comm);
  }
  puts("told");
}

MAIN(CASE(short_message_stalls), CASE(long_message_stalls), CASE(device_stalls),
     CASE(receiver_is_stopped), CASE(soft_limit_is_raised), CASE(hard_limit_refuses_senders),
     CASE(no_memory_refuses_senders), CASE(hard_limit_is_fatal), CASE(no_descriptor_at_all))
