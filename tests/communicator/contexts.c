/* Communicators stay apart when their parents' ranges of context ids run out, in breadth and in
 * depth, in blocking and nonblocking calls, and between two groups. */
// run: -n 3
#include "check.h"

enum { BREADTH = 4300, DEPTH = 12, PENDING = 80, MOST = BREADTH + 2 * DEPTH + 2 * PENDING };
static MPI_Comm comms[MOST];
static int made;

static void descend(MPI_Comm parent) {
  MPI_Request requests[PENDING];
  for (int i = 0; i < DEPTH; i++, parent = comms[made++]) {
    OK(i % 5 == 4 ? MPI_Comm_split(parent, 0, 0, &comms[made])
                  : MPI_Comm_dup(parent, &comms[made]));
  }
  for (int i = 0; i < PENDING; i++) OK(MPI_Comm_idup(parent, &comms[made++], &requests[i]));
  OK(MPI_Waitall(PENDING, requests, MPI_STATUSES_IGNORE));
}

int main(int argc, char** argv) {
  int rank, word;
  MPI_Comm side, inter;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  while (made < BREADTH) OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[made++]));
  descend(MPI_COMM_WORLD);
  int first_inter = made;
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side));
  OK(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, rank == 0, 0, &inter));
  descend(inter);

  /* Two communicators with one context would get each other's message. */
  static MPI_Request requests[MOST];
  static int words[MOST];
  for (int i = 0; i < made; i++) {
    requests[i] = MPI_REQUEST_NULL, words[i] = i;
    if (rank == 0)
      OK(MPI_Isend(&words[i], 1, MPI_INT, i < first_inter ? 2 : 1, 0, comms[i], &requests[i]));
  }
  for (int i = made - 1; rank == 2 && i >= 0; i--) {
    OK(MPI_Recv(&word, 1, MPI_INT, 0, 0, comms[i], MPI_STATUS_IGNORE));
    CHECK_EQ(word, i);
  }
  OK(MPI_Waitall(made, requests, MPI_STATUSES_IGNORE));
  for (int i = 0; i < made; i++) OK(MPI_Comm_free(&comms[i]));
  return MPI_Finalize();
}
