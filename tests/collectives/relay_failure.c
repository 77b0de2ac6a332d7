// A rank dies in the middle of relayed reductions that take several laps of the ring. No call
// succeeds with a wrong element, and the survivors relay again after a shrink.
// run: -n 6 --inject kill:rank=0,point=collective_round,nth=210
// run: -n 6 --inject kill:rank=3,point=collective_round,nth=230
// run: -n 6 --inject kill:rank=5,point=collective_round,nth=250
#include "check.h"

enum { COUNT = 700000, STEPS_AFTER = 8 };
static int in[COUNT], out[COUNT];

static int reduce(MPI_Comm comm, int step) {
  int rank, size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int to_all = step % 2, root = step / 2 % size;
  for (int i = 0; i < COUNT; i++) in[i] = step + rank + i;
  TRY(to_all ? MPI_Allreduce(in, out, COUNT, MPI_INT, MPI_SUM, comm)
             : MPI_Reduce(in, out, COUNT, MPI_INT, MPI_SUM, root, comm));
  for (int i = 0; i < COUNT && (to_all || rank == root); i++) {
    CHECK_EQ(out[i], size * (step + i) + size * (size - 1) / 2);
  }
  return MPI_SUCCESS;
}

int main(void) {
  MPI_Comm survivors;
  int code;
  setenv("BULKHEAD_COLLECTIVE_ALGORITHMS", "reduce=relay,allreduce=relay", 1);
  OK(MPI_Init(NULL, NULL));
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (int step = 0; (code = reduce(MPI_COMM_WORLD, step)) == MPI_SUCCESS;) step++;
  CHECK_CLASS(code, MPIX_ERR_PROC_FAILED);
  OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors));
  for (int step = 0; step < STEPS_AFTER; step++) OK(reduce(survivors, step));
  OK(MPI_Comm_free(&survivors));
  return MPI_Finalize();
}
