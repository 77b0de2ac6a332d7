/* Ordering and wildcards against a naive model: the oldest receive takes the oldest message. */
// run: -n 2
#include "check.h"

enum { MESSAGES = 3000, LARGE = 20000, GO = 1, TAG_STEP = 1 << 12 };
static int tags[MESSAGES], patterns[MESSAGES], expected[MESSAGES], taken[MESSAGES];
static int (*bodies)[LARGE];
static MPI_Request requests[MESSAGES];

static int length_of(int message) { return message % 97 == 0 ? LARGE : 1 + message % 40; }

/* Each receive is given a pattern that some message not yet taken matches. */
static void draw_case(unsigned tag_count) {
  for (int i = 0; i < MESSAGES; i++) {
    tags[i] = (int)(test_random() % tag_count) * TAG_STEP;
    taken[i] = 0;
  }
  for (int receive = 0; receive < MESSAGES; receive++) {
    int pick = (int)(test_random() % MESSAGES), first = 0;
    while (taken[pick]) pick = (pick + 1) % MESSAGES;
    patterns[receive] = test_random() % 4 ? tags[pick] : MPI_ANY_TAG;
    while (taken[first] || (patterns[receive] >= 0 && tags[first] != patterns[receive])) first++;
    taken[expected[receive] = first] = 1;
  }
}

static void run_case(int rank, int messages_first) {
  if (rank == 0) {
    if (!messages_first) OK(MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    for (int i = 0; i < MESSAGES; i++) {
      bodies[i][0] = i;
      OK(MPI_Isend(bodies[i], length_of(i), MPI_INT, 1, tags[i], MPI_COMM_WORLD, &requests[i]));
    }
    if (messages_first) OK(MPI_Send(NULL, 0, MPI_INT, 1, GO, MPI_COMM_WORLD));
    OK(MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE));
    return;
  }
  if (messages_first) OK(MPI_Recv(NULL, 0, MPI_INT, 0, GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  for (int i = 0; i < MESSAGES; i++) {
    const int source = i % 3 ? 0 : MPI_ANY_SOURCE;
    OK(MPI_Irecv(bodies[i], LARGE, MPI_INT, source, patterns[i], MPI_COMM_WORLD, &requests[i]));
  }
  if (!messages_first) OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
  OK(MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < MESSAGES; i++) CHECK_EQ(bodies[i][0], expected[i]);
}

int main(int argc, char** argv) {
  int rank;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  bodies = calloc(MESSAGES, sizeof *bodies);
  for (int round = 0; round < 4; round++) {
    draw_case(round < 2 ? 5 : 500); /* With many tags, a wildcard passes many messages. */
    run_case(rank, round % 2);
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
  free(bodies);
  return MPI_Finalize();
}
