/* For test_run.py: a program that checks no codes, and has MPI_COMM_WORLD return errors. */
#define _POSIX_C_SOURCE 200809L
#include <mpi-ext.h>
#include <signal.h>
#include <string.h>

static int rank;

static int lose_a_rank(void* unused) {
  (void)unused;
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) raise(SIGKILL);
  MPI_Barrier(MPI_COMM_WORLD);
  return 0;
}

static int restore_what_does_not_fit(void* unused) {
  int words[2] = {0};
  MPI_Count version;
  (void)unused;
  MPIX_Recovery_protect(MPI_COMM_WORLD, 0, words, 2, MPI_INT);
  MPIX_Recovery_restore(MPI_COMM_WORLD, &version);
  MPIX_Recovery_commit(MPI_COMM_WORLD);
  MPIX_Recovery_protect(MPI_COMM_WORLD, 0, words, 1, MPI_INT);
  MPIX_Recovery_restore(MPI_COMM_WORLD, &version);
  return 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPIX_Recovery_run(strcmp(argv[1], "death") ? restore_what_does_not_fit : lose_a_rank, NULL,
                    MPI_INFO_NULL);
  return MPI_Finalize();
}
