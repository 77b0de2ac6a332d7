// A receiver that reads its sender's memory. The test stands in for the C library's call, so that
// things happen at the worst moment: after the receiver's checks, and before the kernel's copy.
// run: BULKHEAD_TRANSPORTS=auto -n 2 -- exchange_is_fetched
// run: BULKHEAD_TRANSPORTS=auto ON_ONE_CORE=1 -n 2 -- crowd_fetches
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- turns_are_short
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=off -n 2 -- nothing_is_fetched
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- refusal_is_remembered
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- failed_read_starts_over
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- sender_takes_buffer_back
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- another_send_fails
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- cancel_comes_too_late
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 --on-failure continue -- sender_dies
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 --on-failure continue -- receiver_dies
// run: BULKHEAD_TRANSPORTS=auto BULKHEAD_SINGLE_COPY=on -n 2 -- receiver_computes
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "faults.h"

enum { RECEIVER, SENDER, PIECES = 3, JUNK = -1 };
static int amd; /* There, ranks with a core each copy twice. `kernel_copies_fast` sets it. */

static unsigned char out[LARGE], in[LARGE];
static int other_pid, reads, marked_read;
/* Runs before read number `marked_read`. Gives 0, an error for that read, or JUNK. */
static int (*at_marked_read)(void);

ssize_t process_vm_readv(pid_t pid, const struct iovec* ours, unsigned long our_count,
                         const struct iovec* theirs, unsigned long their_count,
                         unsigned long flags) {
  const int outcome = ++reads == marked_read ? at_marked_read() : 0;
  if (outcome == 0)
    return syscall(SYS_process_vm_readv, pid, ours, our_count, theirs, their_count, flags);
  errno = outcome;
  return outcome == JUNK ? (ssize_t)ours->iov_len : -1;
}

static sigset_t nudges;

__attribute__((constructor)) static void prepare_process(void) {
  sigemptyset(&nudges);
  sigaddset(&nudges, SIGUSR1);
  sigprocmask(SIG_BLOCK, &nudges, NULL);
  if (!getenv("ON_ONE_CORE")) return;
  /* The launcher's first, since it may have bound each rank to its own. */
  cpu_set_t cores, one;
  int core = 0;
  if (sched_getaffinity(getppid(), sizeof cores, &cores) != 0) return;
  while (!CPU_ISSET(core, &cores)) core++;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, &one);
}

static void nudge(void) { kill(other_pid, SIGUSR1); }

static void await_nudge(void) {
  int number;
  sigwait(&nudges, &number);
}

static unsigned char byte_at(int index) { return (unsigned char)(index + index / 251); }

static int both_can_read(void) {
  struct {
    struct iovec bytes;
    int pid;
  } own = {{in, 1}, getpid()}, other;
  OK(MPI_Sendrecv(&own, sizeof own, MPI_BYTE, 1 - rank, 0, &other, sizeof other, MPI_BYTE, 1 - rank,
                  0, comm, MPI_STATUS_IGNORE));
  other_pid = other.pid;
  int can = syscall(SYS_process_vm_readv, other_pid, &own.bytes, 1, &other.bytes, 1, 0) == 1;
  MPIX_Comm_agree(MPI_COMM_WORLD, &can);
  return can;
}

static void begin(int read, int (*action)(void)) {
  if (!both_can_read()) {
    prctl(PR_SET_PTRACER, getppid());
    CHECK(!both_can_read());  // Or else the library should have done that.
    skip_test("this system forbids process_vm_readv");
  }
  for (int i = 0; i < LARGE; i++) out[i] = byte_at(i);
  marked_read = read;
  at_marked_read = action;
}

static int receive(void) {
  memset(in, 0, LARGE);
  return MPI_Recv(in, LARGE, MPI_BYTE, SENDER, 0, comm, MPI_STATUS_IGNORE);
}

static MPI_Request start_send(MPI_Comm on) {
  MPI_Request request;
  OK(MPI_Isend(out, LARGE, MPI_BYTE, 1 - rank, 0, on, &request));
  return request;
}

static void check_received(void) { CHECK_EQ(memcmp(in, out, LARGE), 0); }

static void transfer(void) {
  if (rank == SENDER) {
    OK(MPI_Send(out, LARGE, MPI_BYTE, RECEIVER, 0, comm));
  } else {
    OK(receive());
    check_received();
  }
}

/* Gives the reads of both ranks. The first to take its offer has its own send in flight. */
static int exchange(void) {
  MPI_Request request = start_send(comm);
  OK(MPI_Recv(in, LARGE, MPI_BYTE, 1 - rank, 0, comm, MPI_STATUS_IGNORE));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  check_received();
  int all_reads = 0;
  OK(MPI_Allreduce(&reads, &all_reads, 1, MPI_INT, MPI_SUM, comm));
  return all_reads;
}

/* On Intel from Ice Lake and AMD from Zen 5. A sanitized library never counts on that. */
static int kernel_copies_fast(void) {
#ifdef __SANITIZE_ADDRESS__
  return 0;
#else
  FILE* cpus = fopen("/proc/cpuinfo", "r");
  CHECK(cpus != NULL);
  char line[4096];
  int intel = 0, short_strings = 0;
  long family = 0;
  while (fgets(line, sizeof line, cpus)) {
    intel |= strstr(line, "GenuineIntel") != NULL;
    amd |= strstr(line, "AuthenticAMD") != NULL;
    short_strings |= strstr(line, " fsrm") != NULL;
    if (strstr(line, "cpu family")) family = strtol(strchr(line, ':') + 1, NULL, 10);
  }
  fclose(cpus);
  return (intel && short_strings) || (amd && family >= 26);
#endif
}

static void exchange_is_fetched(void) {
  begin(0, NULL);
  const int all_reads = exchange();
  CHECK(kernel_copies_fast() && !amd ? all_reads >= PIECES : all_reads == 0);
}

static void nothing_is_fetched(void) {
  memset(out, 1, LARGE);
  CHECK_EQ(exchange(), 0);
}

static void crowd_fetches(void) {
  begin(0, NULL);
  transfer();
  CHECK_EQ(reads, rank == RECEIVER && kernel_copies_fast() ? PIECES : 0);
}

static int calls, call_of_last_read = -1, shared_calls;
static pid_t main_thread;

static int note_call(void) {
  if (syscall(SYS_gettid) == main_thread)
    shared_calls += calls == call_of_last_read, call_of_last_read = calls;
  marked_read++;
  return 0;
}

/* However many messages wait, a test reads only one piece. */
static void turns_are_short(void) {
  enum { MESSAGES = 12, PART = LARGE / MESSAGES };
  MPI_Request requests[MESSAGES];
  main_thread = syscall(SYS_gettid);
  begin(1, note_call);
  if (rank == RECEIVER) OK(MPI_Probe(SENDER, MESSAGES - 1, comm, MPI_STATUS_IGNORE));
  for (int m = 0, at = 0; m < MESSAGES; m++, at += PART) {
    OK(rank == SENDER ? MPI_Isend(out + at, PART, MPI_BYTE, RECEIVER, m, comm, &requests[m])
                      : MPI_Irecv(in + at, PART, MPI_BYTE, SENDER, m, comm, &requests[m]));
  }
  for (int m = 0; m < MESSAGES; m++) {
    for (int done = 0; !done; calls++) OK(MPI_Test(&requests[m], &done, MPI_STATUS_IGNORE));
  }
  CHECK_EQ(shared_calls, 0);
  CHECK_EQ(reads, rank == RECEIVER ? MESSAGES : 0);
}

static int refuse(void) { return EPERM; }

static void refusal_is_remembered(void) {
  begin(1, refuse);
  transfer();
  transfer();
  CHECK_EQ(reads, rank == RECEIVER ? 1 : 0);
}

static int fault(void) { return EFAULT; }

static void failed_read_starts_over(void) {
  begin(2, fault);
  transfer();
  transfer();
  CHECK_EQ(reads, rank == RECEIVER ? 2 + PIECES : 0);
}

static int give_sender_a_turn(void) {
  nudge();
  await_nudge();
  return 0;
}

static void sender_takes_buffer_back(void) {
  begin(PIECES, give_sender_a_turn);
  if (rank == RECEIVER) {
    CHECK_CLASS(receive(), REVOKED);
    return;
  }
  MPI_Request request = start_send(comm);
  await_nudge();
  OK(MPIX_Comm_revoke(comm));
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), REVOKED);
  memset(out, 0, LARGE);
  nudge();
}

static void another_send_fails(void) {
  MPI_Comm doomed;
  OK(MPI_Comm_dup(comm, &doomed));
  begin(2, give_sender_a_turn);
  if (rank == RECEIVER) {
    OK(receive());
    check_received();
  } else {
    MPI_Request failing = start_send(doomed), request = start_send(comm);
    await_nudge();
    OK(MPIX_Comm_revoke(doomed));
    CHECK_CLASS(MPI_Wait(&failing, MPI_STATUS_IGNORE), REVOKED);
    nudge();
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
  OK(MPI_Comm_free(&doomed));
}

static void cancel_comes_too_late(void) {
  begin(1, give_sender_a_turn);
  if (rank == RECEIVER) {
    OK(receive());
    check_received();
    return;
  }
  MPI_Request request = start_send(comm);
  MPI_Status status;
  int cancelled;
  await_nudge();
  OK(MPI_Cancel(&request));
  nudge();
  OK(MPI_Wait(&request, &status));
  OK(MPI_Test_cancelled(&status, &cancelled));
  CHECK(!cancelled);
}

static int kill_sender(void) {
  kill(other_pid, SIGKILL);
  while (kill(other_pid, 0) == 0) continue;
  return JUNK; /* As if another process had got its id. */
}

static void sender_dies(void) {
  begin(PIECES, kill_sender);
  if (rank == SENDER) {
    MPI_Send(out, LARGE, MPI_BYTE, RECEIVER, 0, comm);
    CHECK(!"the sender outlived its killing");
  }
  CHECK_CLASS(receive(), FAILED);
}

static int die(void) { return raise(SIGKILL); }

static void receiver_dies(void) {
  begin(2, die);
  if (rank == RECEIVER) {
    receive();
    CHECK(!"the receiver outlived its killing");
  }
  CHECK_CLASS(MPI_Send(out, LARGE, MPI_BYTE, RECEIVER, 0, comm), FAILED);
}

static void receiver_computes(void) {
  begin(0, NULL);
  if (rank == SENDER) {
    transfer();
    nudge();
    return;
  }
  MPI_Request request;
  OK(MPI_Probe(SENDER, 0, comm, MPI_STATUS_IGNORE));
  OK(MPI_Irecv(in, LARGE, MPI_BYTE, SENDER, 0, comm, &request));
  await_nudge();
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  check_received();
  CHECK_EQ(reads, PIECES);
}

MAIN(CASE(exchange_is_fetched), CASE(crowd_fetches), CASE(turns_are_short),
     CASE(nothing_is_fetched), CASE(refusal_is_remembered), CASE(failed_read_starts_over),
     CASE(sender_takes_buffer_back), CASE(another_send_fails), CASE(cancel_comes_too_late),
     CASE(sender_dies), CASE(receiver_dies), CASE(receiver_computes))
