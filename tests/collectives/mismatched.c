/* With the check on, calls that do not match fail on every rank, move nothing and spoil nothing. */
// run: BULKHEAD_COLLECTIVE_CHECK=on -n 2
// run: BULKHEAD_COLLECTIVE_CHECK=on -n 5
#include "check.h"

enum { LARGE = 50000 };
#define WORLD MPI_COMM_WORLD
static int size, out[5 * LARGE], in[5 * LARGE];

static void refused(int code) {
  int one = 1, sum = 0;
  CHECK_CLASS(code, MPI_ERR_NOT_SAME);
  CHECK_EQ(in[0], -1);
  OK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD));
  CHECK_EQ(sum, size);
}

static void sizes_differ(int count) {
  refused(MPI_Bcast(in, count, MPI_INT, 0, WORLD));
  refused(MPI_Gather(out, count, MPI_INT, in, count, MPI_INT, 0, WORLD));
  refused(MPI_Scatter(out, count, MPI_INT, in, count, MPI_INT, 0, WORLD));
  refused(MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, WORLD));
  refused(MPI_Allgather(out, 1, MPI_INT, in, count, MPI_INT, WORLD));
  refused(MPI_Alltoall(out, count, MPI_INT, in, 1, MPI_INT, WORLD));
  refused(MPI_Reduce(out, in, count, MPI_INT, MPI_SUM, 0, WORLD));
  refused(MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD));
  refused(MPI_Reduce_scatter_block(out, in, count, MPI_INT, MPI_SUM, WORLD));
  refused(MPI_Scan(out, in, count, MPI_INT, MPI_SUM, WORLD));
  refused(MPI_Exscan(out, in, count, MPI_INT, MPI_SUM, WORLD));
}

int main(int argc, char** argv) {
  int rank;
  MPI_Request request;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(WORLD, &rank));
  OK(MPI_Comm_size(WORLD, &size));
  OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
  in[0] = -1;
  for (int odd_rank = 0; odd_rank < size; odd_rank++) {
    const int odd = rank == odd_rank;
    sizes_differ(odd ? 0 : 1);
    sizes_differ(odd ? LARGE : 1);
    refused(MPI_Bcast(in, 1, MPI_INT, odd, WORLD));
    refused(MPI_Reduce(out, in, 1, MPI_INT, odd ? MPI_PROD : MPI_SUM, 0, WORLD));
    refused(odd ? MPI_Barrier(WORLD) : MPI_Bcast(in, 1, MPI_INT, 0, WORLD));
    OK(MPI_Iallreduce(out, in, 1 + odd, MPI_INT, MPI_SUM, WORLD, &request));
    refused(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Bcast_init(in, 1 + odd, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request));
    for (int round = 0; round < 2; round++) {
      OK(MPI_Start(&request));
      refused(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    OK(MPI_Request_free(&request));
  }
  return MPI_Finalize();
}
