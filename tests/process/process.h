// What the tests of new processes share.
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static inline int rank_in(MPI_Comm comm) {
  int rank;
  OK(MPI_Comm_rank(comm, &rank));
  return rank;
}

static inline int size_of(MPI_Comm comm) {
  int size;
  OK(MPI_Comm_size(comm, &size));
  return size;
}

// Gives the parents, or MPI_COMM_NULL. Errors are returned from here on.
static inline MPI_Comm start(int* argc, char*** argv) {
  MPI_Comm parents;
  OK(MPI_Init(argc, argv));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  OK(MPI_Comm_get_parent(&parents));
  if (parents != MPI_COMM_NULL) OK(MPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN));
  return parents;
}

// Every member sends every partner a small message, and then the first ranks swap a large one.
static inline void check_traffic(MPI_Comm inter, int partners) {
  enum { LARGE = 100000 };
  static int out[LARGE], in[LARGE];
  int size;
  OK(MPI_Comm_remote_size(inter, &size));
  CHECK_EQ(size, partners);
  for (int i = 0; i < LARGE; ++i) out[i] = 1000 * rank_in(inter) + i;
  OK(MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, inter));
  for (int i = 0; i < size; ++i) CHECK_EQ(in[i], 1000 * i + rank_in(inter));
  if (rank_in(inter) != 0) return;
  OK(MPI_Sendrecv(out, LARGE, MPI_INT, 0, 0, in, LARGE, MPI_INT, 0, 0, inter, MPI_STATUS_IGNORE));
  CHECK(memcmp(in, out, sizeof in) == 0);
}
