/* A rank with no memory left needs something that lies behind messages which it cannot keep. Each
 * pair of ranks tries another form, all at once, since each takes seconds. */
// run, unless sanitized: -n 16
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"
#include "hoard.h"

enum { SENDER, RECEIVER };
enum { EARLY = 200, EARLY_BYTES = 8000, LARGE = 1 << 20 };
enum { EARLY_TAG, LATE_TAG };
enum Form { RECEIVE, WILDCARD, POLL, SELDOM_POLL, PROBE, OWN_SEND, COLLECTIVE, IN_ORDER };

static MPI_Comm pair;
static char block[EARLY_BYTES], large[LARGE];
static struct rlimit usual;

static void exhaust_heap(void) {
  grow_stack();
  CHECK_EQ(getrlimit(RLIMIT_AS, &usual), 0);
  CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){0, usual.rlim_max}), 0);
  take_hoard();
}

static void release_heap(void) {
  CHECK_EQ(setrlimit(RLIMIT_AS, &usual), 0);
  release_hoard();
}

static int receive_late(int source) {
  return MPI_Recv(NULL, 0, MPI_BYTE, source, LATE_TAG, pair, MPI_STATUS_IGNORE);
}

static void receive_all(void) {
  for (int i = 0; i < EARLY; ++i) {
    OK(MPI_Recv(block, EARLY_BYTES, MPI_BYTE, SENDER, EARLY_TAG, pair, MPI_STATUS_IGNORE));
    CHECK_EQ(block[EARLY_BYTES - 1], (char)i);
  }
  OK(receive_late(SENDER));
}

static int wait_behind(enum Form form, MPI_Request* prepared) {
  int done = 0;
  switch (form) {
    case RECEIVE:
      return receive_late(SENDER);
    case WILDCARD:
      return receive_late(MPI_ANY_SOURCE);
    case POLL:
    case SELDOM_POLL: /* The service thread takes over between its calls. */
      for (; !done; usleep(form == POLL ? 1000 : 250000)) {
        TRY(MPI_Test(prepared, &done, MPI_STATUS_IGNORE));
      }
      return MPI_SUCCESS;
    case PROBE:
      return MPI_Probe(SENDER, LATE_TAG, pair, MPI_STATUS_IGNORE);
    case OWN_SEND:
      return MPI_Send(large, LARGE, MPI_BYTE, SENDER, LATE_TAG, pair);
    default:
      return MPI_Wait(prepared, MPI_STATUS_IGNORE);
  }
}

static void be_receiver(enum Form form) {
  MPI_Request prepared = MPI_REQUEST_NULL;
  int flag = 1;
  if (form == POLL || form == SELDOM_POLL) {
    OK(MPI_Irecv(NULL, 0, MPI_BYTE, SENDER, LATE_TAG, pair, &prepared));
  }
  if (form == COLLECTIVE) OK(MPI_Ibcast(large, LARGE, MPI_BYTE, SENDER, pair, &prepared));
  exhaust_heap();
  OK(MPIX_Comm_agree(pair, &flag));
  if (form == IN_ORDER) {
    sleep(4); /* Computing is not waiting, however long the lane has stalled. */
  } else {
    CHECK_CLASS(wait_behind(form, &prepared), MPI_ERR_NO_MEM);
  }
  /* Where the other rank had no part in what failed, nothing is lost. */
  if (form != OWN_SEND && form != COLLECTIVE) receive_all();
  release_heap();
}

static void be_sender(enum Form form) {
  static char early[EARLY][EARLY_BYTES];
  MPI_Request requests[EARLY], broadcast;
  int flag = 1;
  OK(MPIX_Comm_agree(pair, &flag));
  for (int i = 0; i < EARLY; ++i) {
    memset(early[i], i, EARLY_BYTES);
    OK(MPI_Isend(early[i], EARLY_BYTES, MPI_BYTE, RECEIVER, EARLY_TAG, pair, &requests[i]));
  }
  if (form == OWN_SEND) {
    /* Not contiguous, so that it must ask for the body and cannot read it by itself. */
    MPI_Datatype spaced;
    static char wide[2 * LARGE];
    OK(MPI_Type_vector(LARGE / 64, 64, 128, MPI_BYTE, &spaced));
    OK(MPI_Type_commit(&spaced));
    CHECK_CLASS(MPI_Recv(wide, 1, spaced, RECEIVER, LATE_TAG, pair, MPI_STATUS_IGNORE),
                MPIX_ERR_REVOKED);
    OK(MPI_Type_free(&spaced));
  } else if (form == COLLECTIVE) {
    OK(MPI_Ibcast(large, LARGE, MPI_BYTE, SENDER, pair, &broadcast));
    CHECK_CLASS(MPI_Wait(&broadcast, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
  } else {
    OK(MPI_Send(NULL, 0, MPI_BYTE, RECEIVER, LATE_TAG, pair));
  }
  MPI_Waitall(EARLY, requests, MPI_STATUSES_IGNORE);
}

/* It waits for a third rank, which waits for the sender, which cannot get its messages out. In an
 * agreement there is no transfer to fail, so the receiver ends. test_engine.py runs this. */
static void wait_in_a_chain(int rank, MPI_Comm trio) {
  enum { THIRD = 2 };
  const int agrees = rank >= 3;
  int flag = 1, code = MPI_SUCCESS;
  if (rank % 3 == RECEIVER) exhaust_heap();
  OK(MPIX_Comm_agree(trio, &flag));
  for (int i = 0; rank % 3 == SENDER && i < 100 * EARLY && code == MPI_SUCCESS; ++i) {
    code = MPI_Send(block, EARLY_BYTES, MPI_BYTE, RECEIVER, EARLY_TAG, trio);
  }
  if (agrees) {
    CHECK_CLASS(MPIX_Comm_agree(trio, &flag), MPIX_ERR_PROC_FAILED);
  } else if (rank == RECEIVER) {
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, THIRD, 0, trio, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    OK(MPIX_Comm_revoke(trio));
    release_heap();
  } else {
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, THIRD - rank, 0, trio, MPI_STATUS_IGNORE),
                MPIX_ERR_REVOKED);
  }
  printf("%d goes on\n", rank);
}

int main(int argc, char** argv) {
  int rank;
  /* Otherwise a library's thread may have a heap of its own, which this one cannot exhaust. */
  mallopt(M_ARENA_MAX, 1);
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  if (argc > 1) {
    MPI_Comm trio;
    OK(MPI_Comm_split(MPI_COMM_WORLD, rank / 3, 0, &trio));
    OK(MPI_Comm_set_errhandler(trio, MPI_ERRORS_RETURN));
    OK(MPI_Allreduce(MPI_IN_PLACE, block, 1, MPI_CHAR, MPI_MAX, trio));
    wait_in_a_chain(rank, trio);
    return MPI_Finalize();
  }
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &pair));
  OK(MPI_Comm_set_errhandler(pair, MPI_ERRORS_RETURN));
  /* The link is made, in both directions, while there is memory. */
  OK(MPI_Sendrecv_replace(large, LARGE, MPI_BYTE, 1 - rank % 2, 0, 1 - rank % 2, 0, pair,
                          MPI_STATUS_IGNORE));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank % 2 == SENDER) be_sender((enum Form)(rank / 2));
  if (rank % 2 == RECEIVER) be_receiver((enum Form)(rank / 2));
  /* A message from elsewhere would need memory too. */
  int flag = 1;
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
  OK(MPI_Comm_free(&pair));
  return MPI_Finalize();
}
