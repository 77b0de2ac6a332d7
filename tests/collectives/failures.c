/* Round after round, a rank dies or revokes while the others are in collectives. Nobody hangs, no
 * call succeeds with a wrong result, and the survivors go on after a shrink. */
// run: -n 9
// run: BULKHEAD_COLLECTIVE_SHARED_AFTER=0 -n 7
// run: BULKHEAD_COLLECTIVE_NODE_SIZE=3 -n 9
// run: -n 6 -- uniform
// run: BULKHEAD_COLLECTIVE_ALGORITHMS=allreduce=relay BULKHEAD_COLLECTIVE_SHARED_AFTER=1 -n 7
// run: -n 5 --inject kill:rank=0,point=collective_round,nth=150
// run: BULKHEAD_COLLECTIVE_NODE_SIZE=2 -n 6 --inject kill:rank=2,point=collective_round,nth=90
#include <signal.h>

#include "check.h"

enum { LONG = 12000, KINDS = 8 };
static int in[LONG], out[LONG];

static int run_one(MPI_Comm comm, int step) {
  int rank, size, code, count = step / KINDS % 2 ? LONG / 16 : 1, expected;
  MPI_Request request;
  MPI_Comm copy;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int i = 0; i < count * size; i++) in[i] = out[i] = step + rank;
  int last = count - 1, sum = step * size + size * (size - 1) / 2;
  switch (step % KINDS) {
    case 0:
      return MPI_Barrier(comm);
    case 1:
      code = MPI_Bcast(out, count * size, MPI_INT, step % size, comm);
      expected = step + step % size;
      break;
    case 2:
      code = MPI_Allreduce(in, out, count * size, MPI_INT, MPI_SUM, comm), expected = sum;
      break;
    case 3:
      OK(MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, comm, &request));
      code = MPI_Wait(&request, MPI_STATUS_IGNORE), expected = sum;
      break;
    case 4:
      code = MPI_Alltoall(in, count, MPI_INT, out, count, MPI_INT, comm);
      last = count * size - 1, expected = step + size - 1;
      break;
    case 5:
      code = MPI_Scan(in, out, count, MPI_INT, MPI_SUM, comm);
      expected = step * (rank + 1) + rank * (rank + 1) / 2;
      break;
    case 6:
      OK(MPI_Allgather_init(in, count, MPI_INT, out, count, MPI_INT, comm, MPI_INFO_NULL,
                            &request));
      OK(MPI_Start(&request));
      code = MPI_Wait(&request, MPI_STATUS_IGNORE), expected = step;
      OK(MPI_Request_free(&request));
      break;
    default:
      code = MPI_Comm_split(comm, 0, 0, &copy);
      CHECK((code == MPI_SUCCESS) == (copy != MPI_COMM_NULL));
      return code == MPI_SUCCESS ? MPI_Comm_free(&copy) : code;
  }
  if (code == MPI_SUCCESS) CHECK_EQ(out[last], expected);
  return code;
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  int quiet = getenv("BULKHEAD_INJECT") != NULL, uniform = !strcmp(mode, "uniform"), rank, size;
  MPI_Comm comm, survivors;
  MPI_Info info;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_error_uniform", uniform ? "coll" : "local");
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));

  do {
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    OK(MPI_Comm_set_info(comm, info));
    int culprit = test_random() % size, when = test_random() % 60;
    int revokes = test_random() % 3 == 0 && !quiet;
    int step = 0, code;
    do {
      if (!quiet && rank == culprit && step == when)
        revokes ? MPIX_Comm_revoke(comm) : raise(SIGKILL);
    } while ((code = run_one(comm, step++)) == MPI_SUCCESS);
    int expected = revokes ? MPIX_ERR_REVOKED : MPIX_ERR_PROC_FAILED;
    CHECK_CLASS(code, expected);
    for (int kind = 0; kind < KINDS; kind++) CHECK_CLASS(run_one(comm, kind), expected);

    OK(MPIX_Comm_shrink(comm, &survivors));
    OK(MPI_Comm_free(&comm));
    comm = survivors;
    MPI_Comm_size(comm, &size);
    if (uniform) {
      int bits[2] = {step, ~step};
      for (int i = 0; i < 2; i++) MPIX_Comm_agree(comm, &bits[i]);
      CHECK(bits[0] == step && bits[1] == ~step);
    }
  } while (size > 2 && !quiet);

  for (int step = 0; step < 5 * KINDS; step++) OK(run_one(comm, step));
  MPI_Comm_free(&comm);
  MPI_Info_free(&info);
  return MPI_Finalize();
}
