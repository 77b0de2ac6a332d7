// A program with a recovery bug, for bulkhead-sweep to find:
//
//   mpicc -g planted_bug.c -o planted_bug && bulkhead-sweep -n 4 ./planted_bug
//
// Each round adds up the ranks, then passes a token down the line. Build with -DFIXED for the cure.
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 3 };

static int add_up(MPI_Comm comm, int rank) {
  int sum;
  return MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS;
}

static int pass_token(MPI_Comm comm, int rank, int size) {
  int token = 0;
  int code = MPI_SUCCESS;
  if (rank > 0) code = MPI_Recv(&token, 1, MPI_INT, rank - 1, 0, comm, MPI_STATUS_IGNORE);
  if (code == MPI_SUCCESS && rank + 1 < size)
    code = MPI_Send(&token, 1, MPI_INT, rank + 1, 0, comm);
#ifdef FIXED
  // Without this, the ranks further on wait for a token from a living rank that has given up.
  if (code != MPI_SUCCESS) MPIX_Comm_revoke(comm);
#endif
  return code == MPI_SUCCESS;
}

static int all_succeeded(MPI_Comm comm, int succeeded) {
  return MPIX_Comm_agree(comm, &succeeded) == MPI_SUCCESS && succeeded;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int round = 0; round < ROUNDS;) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (all_succeeded(comm, add_up(comm, rank)) &&
        all_succeeded(comm, pass_token(comm, rank, size))) {
      ++round;
    } else {
      MPI_Comm damaged = comm;
      MPIX_Comm_shrink(damaged, &comm);
      if (damaged != MPI_COMM_WORLD) MPI_Comm_free(&damaged);
    }
  }
  puts("done");
  if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
  MPI_Finalize();
  return 0;
}
