/* Random checked traffic, with deaths at random moments. ci/soak runs it and judges its output.
 *
 *   soak STEPS DEATHS    (TEST_SEED chooses all else)
 *
 * Each step is one kind of traffic and an agreement; after any error the survivors shrink. Each
 * rank folds all that must be the same everywhere into a history, which it prints after finalizing.
 */
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

enum { MOST_RANKS = 256, MOST_WORDS = 1 << 16 };

static MPI_Comm comm;
static int world_rank, rank, size;
static unsigned sent[MOST_WORDS], received[MOST_WORDS];
static unsigned salt; /* New for each step, so that a stale message shows. */
static uint64_t history;

static void record(int value) { history = (history ^ (unsigned)value) * 0x100000001b3ULL + 1; }

static unsigned word(int from, int index) { return salt + 7919U * from + 31U * index; }

static void fill(int words) {
  for (int index = 0; index < words; ++index) sent[index] = word(rank, index);
}

static void check_words(const unsigned* words, int count, int from, int first) {
  for (int index = 0; index < count; ++index) {
    if (words[index] != word(from, first + index))
      CHECK_EQ(words[index], word(from, first + index));
  }
}

static int succeeds(int code) {
  CHECK(code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED ||
        code == MPIX_ERR_PROC_FAILED_PENDING || code == MPI_ERR_IN_STATUS);
  return code == MPI_SUCCESS;
}

static int shift(int words, int choice) {
  const int to = (rank + choice) % size, from = (rank + size - choice) % size;
  if (!succeeds(MPI_Sendrecv(sent, words, MPI_UNSIGNED, to, 0, received, words, MPI_UNSIGNED, from,
                             0, comm, MPI_STATUS_IGNORE))) {
    return 0;
  }
  check_words(received, words, from, 0);
  return 1;
}

static int funnel(int words, int root) {
  if (rank != root) return succeeds(MPI_Ssend(sent, words, MPI_UNSIGNED, root, 0, comm));
  for (int count = 1; count < size; ++count) {
    MPI_Status status;
    if (!succeeds(MPI_Recv(received, words, MPI_UNSIGNED, MPI_ANY_SOURCE, 0, comm, &status))) {
      return 0;
    }
    check_words(received, words, status.MPI_SOURCE, 0);
  }
  return 1;
}

static int exchange(int words, int choice) {
  static MPI_Request requests[2 * MOST_RANKS];
  const int share = words / size;
  for (int peer = 0; peer < size; ++peer) {
    OK(MPI_Irecv(received + peer * share, share, MPI_UNSIGNED, peer, choice, comm,
                 &requests[peer]));
    OK(MPI_Isend(sent + peer * share, share, MPI_UNSIGNED, peer, choice, comm,
                 &requests[size + peer]));
  }
  if (!succeeds(MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE))) {
    OK(MPIX_Comm_revoke(comm));
    for (int each = 0; each < 2 * size; ++each) {
      succeeds(MPI_Wait(&requests[each], MPI_STATUS_IGNORE));
    }
    return 0;
  }
  for (int peer = 0; peer < size; ++peer) {
    check_words(received + peer * share, share, peer, rank * share);
  }
  return 1;
}

static int sum_on(MPI_Comm on, int words, int nonblocking) {
  MPI_Request request;
  if (nonblocking) OK(MPI_Iallreduce(sent, received, words, MPI_UNSIGNED, MPI_SUM, on, &request));
  if (!succeeds(nonblocking ? MPI_Wait(&request, MPI_STATUS_IGNORE)
                            : MPI_Allreduce(sent, received, words, MPI_UNSIGNED, MPI_SUM, on))) {
    return 0;
  }
  for (int index = 0; index < words; ++index) {
    const unsigned expected = size * word(0, index) + 7919U * (size * (size - 1) / 2);
    if (received[index] != expected) CHECK_EQ(received[index], expected);
  }
  return 1;
}

static int sum(int words, int choice) { return sum_on(comm, words, choice % 2); }

static int broadcast(int words, int root) {
  if (!succeeds(MPI_Bcast(sent, words, MPI_UNSIGNED, root, comm))) return 0;
  check_words(sent, words, root, 0);
  return 1;
}

static int transpose(int words, int choice) {
  const int share = words / size;
  if (choice % 2 && !succeeds(MPI_Barrier(comm))) return 0;
  if (!succeeds(MPI_Alltoall(sent, share, MPI_UNSIGNED, received, share, MPI_UNSIGNED, comm))) {
    return 0;
  }
  for (int peer = 0; peer < size; ++peer) {
    check_words(received + peer * share, share, peer, rank * share);
  }
  return 1;
}

/* The new communicator may exist on some ranks only. */
static int derive(int words, int choice) {
  MPI_Comm made;
  if (!succeeds(choice % 2 ? MPI_Comm_dup(comm, &made) : MPI_Comm_split(comm, 0, -rank, &made))) {
    return 0;
  }
  const int ok = sum_on(made, words, 0);
  if (!ok) OK(MPIX_Comm_revoke(made));
  OK(MPI_Comm_free(&made));
  return ok;
}

/* A false alarm, in the middle of traffic. */
static int interrupt(int words, int revoker) {
  if (rank == revoker) return 0;
  return exchange(words, revoker);
}

static void adopt(MPI_Comm next) {
  comm = next;
  OK(MPI_Comm_rank(comm, &rank));
  OK(MPI_Comm_size(comm, &size));
}

static int world_rank_of(int member) {
  MPI_Group group, world;
  int translated;
  OK(MPI_Comm_group(comm, &group));
  OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
  OK(MPI_Group_translate_ranks(group, 1, &member, world, &translated));
  OK(MPI_Group_free(&world));
  OK(MPI_Group_free(&group));
  return translated;
}

static void conclude_step(int ok, int nonblocking) {
  MPI_Request request;
  MPI_Comm survivors;
  if (!ok) OK(MPIX_Comm_revoke(comm));
  const int own_bit = 2 << world_rank % 30;
  int flag = ~(own_bit | (ok ? 0 : 1));
  if (nonblocking) OK(MPIX_Comm_iagree(comm, &flag, &request));
  const int code =
      nonblocking ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPIX_Comm_agree(comm, &flag);
  CHECK(code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED);
  CHECK(!(flag & own_bit) && (ok || !(flag & 1)));
  record(code);
  record(flag);
  if (code == MPI_SUCCESS && flag & 1) return;

  if (nonblocking) OK(MPIX_Comm_ishrink(comm, &survivors, &request));
  OK(nonblocking ? MPI_Wait(&request, MPI_STATUS_IGNORE) : MPIX_Comm_shrink(comm, &survivors));
  const int size_before = size;
  OK(MPI_Comm_free(&comm));
  adopt(survivors);
  CHECK(code == MPI_SUCCESS || size < size_before);
  for (int member = 0; member < size; ++member) record(world_rank_of(member));
}

/* `step` is -1 for a rank that is to live, and the number of steps for a death in finalize. */
struct doom {
  int step;
  long nanoseconds; /* From then until SIGKILL; 0 for an exit without finalizing. */
};

static struct doom draw_doom(int ranks, int deaths, int steps) {
  struct doom own = {-1, 0};
  char taken[MOST_RANKS] = {0};
  int step = 0;
  for (int death = 0; death < deaths; ++death) {
    int victim = test_random() % 3 == 0 ? 0 : (int)(test_random() % ranks);
    while (taken[victim]) victim = (victim + 1) % ranks;
    taken[victim] = 1;
    /* Half of the deaths fall into the recovery from the one before. */
    if (death == 0 || test_random() % 2) step = (int)(test_random() % (steps + 1));
    const long longest = 20000L << test_random() % 8;
    const long delay = test_random() % 10 == 0 ? 0 : 1 + test_random() % longest;
    if (victim == world_rank) own = (struct doom){step, delay};
  }
  return own;
}

static void meet_doom(struct doom doom) {
  if (doom.nanoseconds == 0) exit(0);
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec delay = {.it_value.tv_nsec = doom.nanoseconds};
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &delay, NULL) == 0);
}

int main(int argc, char** argv) {
  static int (*const kinds[])(int words, int choice) = {shift,     funnel,    exchange, sum,
                                                        broadcast, transpose, derive,   interrupt};
  const int kind_count = sizeof kinds / sizeof *kinds;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &world_rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  CHECK(argc == 3 && size <= MOST_RANKS && atoi(argv[2]) < size);
  const int steps = atoi(argv[1]);
  const struct doom doom = draw_doom(size, atoi(argv[2]), steps);
  printf("start %d %d %d\n", world_rank, (int)getpid(), doom.step >= 0);
  fflush(stdout);

  MPI_Comm first;
  OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &first));
  adopt(first);
  const int first_kind = (int)(test_random() % kind_count);
  for (int step = 0; step < steps; ++step) {
    if (step == doom.step) meet_doom(doom);
    salt = test_random();
    const int scale = (int)(test_random() % 17);
    const int words = (int)(test_random() % (1 << scale));
    fill(words);
    const int ok = kinds[(first_kind + step) % kind_count](words, (int)(test_random() % size));
    conclude_step(ok, salt % 3 == 0);
  }
  OK(MPI_Comm_free(&comm));
  if (steps == doom.step) meet_doom(doom);
  OK(MPI_Finalize());
  printf("end %d %d %llx\n", world_rank, size, (unsigned long long)history);
  return 0;
}
