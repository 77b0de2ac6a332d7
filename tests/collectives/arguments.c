/* A bad argument gives its class, and leaves the communicator usable. */
// run: -n 3
#include "check.h"

int main(int argc, char** argv) {
  int rank, in[8] = {0}, out[8], ones[3] = {1, 1, 1}, starts[3] = {0, 1, 2}, bad[3] = {1, -1, 1};
  MPI_Datatype loose, types[3] = {MPI_INT, MPI_DATATYPE_NULL, MPI_INT};
  MPI_Request request;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &rank);
  MPI_Type_contiguous(2, MPI_INT, &loose);

  /* None of these communicates, so one rank may try them alone. */
  if (rank == 0) {
    CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, 3, comm), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, comm), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(in, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Ibcast(in, 1, loose, 0, comm, &request), MPI_ERR_TYPE);
    CHECK(request == MPI_REQUEST_NULL);
    CHECK_CLASS(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, 1, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Gather(in, 1, MPI_INT, in, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Gatherv(in, 1, MPI_INT, out, NULL, starts, MPI_INT, 0, comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Scatterv(in, bad, starts, MPI_INT, out, 1, MPI_INT, 0, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Allgather(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgather_c(in, 1, MPI_INT, out, INT64_MAX / 2, MPI_INT, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Alltoall(in, 2, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TRUNCATE);
    CHECK_CLASS(MPI_Alltoallw(in, ones, starts, types, out, ones, starts, types, comm),
                MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Reduce(in, out, 1, MPI_INT, MPI_OP_NULL, 0, comm), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 1, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, comm), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Reduce_scatter(in, out, bad, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Scan(in, NULL, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
  }

  /* What means nothing on a rank is not looked at. */
  OK(MPI_Gather(in, 1, MPI_INT, rank ? NULL : out, rank ? -1 : 1,
                rank ? MPI_DATATYPE_NULL : MPI_INT, 0, comm));
  OK(MPI_Exscan(in, rank ? out : NULL, 1, MPI_INT, MPI_SUM, comm));

  /* A short buffer shows on its own rank, through messages and then through shared memory. */
  for (int round = 0; round < 8; round++) {
    in[1] = rank;
    CHECK_CLASS(MPI_Bcast(in, rank == 1 ? 1 : 2, MPI_INT, 0, comm),
                rank == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK_EQ(in[1], rank == 1);
  }
  OK(MPI_Allreduce(&rank, out, 1, MPI_INT, MPI_SUM, comm));
  CHECK_EQ(out[0], 3);
  MPI_Type_free(&loose);
  return MPI_Finalize();
}
