/* A rank that spends all its time in long local calls still answers a synchronous send. */
// run: -n 2
#include "check.h"

enum { COUNT = 1 << 20 };
static int in[COUNT], inout[COUNT];

int main(int argc, char** argv) {
  static volatile int arrived;
  MPI_Request request;
  int rank, one = 1;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  if (rank == 0) OK(MPI_Irecv((void*)&arrived, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 1) {
    OK(MPI_Ssend(&one, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
    return MPI_Finalize();
  }
  while (!arrived) OK(MPI_Reduce_local(in, inout, COUNT, MPI_INT, MPI_SUM));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  return MPI_Finalize();
}
