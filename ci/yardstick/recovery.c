/* Cost of fault tolerance on one machine. Prints "name microseconds" lines; lower is better.
 * The last rank dies by a plain SIGKILL while the others wait in an allreduce. Times count
 * from just before the signal, on the clock that all processes of a machine share. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif
#include <signal.h>
#include <stdio.h>
#include <time.h>

enum { AGREEMENTS = 200 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static double agreement_cost(MPI_Comm comm) {
  double start = now();
  for (int i = 0, flag = 1; i < AGREEMENTS; i++) MPIX_Comm_agree(comm, &flag);
  return (now() - start) / AGREEMENTS;
}

int main(int argc, char** argv) {
  int rank, size, one = 1, survivors = 0;
  MPI_Comm comm, shrunk;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);

  agreement_cost(comm);
  double agree = agreement_cost(comm), death = now() + 200e3;
  if (rank == 0) printf("agree %.3f\n", agree), fflush(stdout);
  MPI_Bcast(&death, 1, MPI_DOUBLE, 0, comm);
  if (rank == size - 1) {
    struct timespec at = {(time_t)(death / 1e6),
                          (long)((death - (time_t)(death / 1e6) * 1e6) * 1e3)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &at, NULL);
    raise(SIGKILL);
  }

  if (MPI_Allreduce(&one, &survivors, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS) MPI_Abort(comm, 3);
  double noticed = now() - death;
  MPIX_Comm_revoke(comm);
  MPIX_Comm_shrink(comm, &shrunk);
  MPI_Allreduce(&one, &survivors, 1, MPI_INT, MPI_SUM, shrunk);
  double recovered = now() - death;
  if (survivors != size - 1) MPI_Abort(shrunk, 3);

  MPI_Allreduce(MPI_IN_PLACE, &noticed, 1, MPI_DOUBLE, MPI_MIN, shrunk);
  MPI_Allreduce(MPI_IN_PLACE, &recovered, 1, MPI_DOUBLE, MPI_MAX, shrunk);
  if (rank == 0)
    printf("kill_to_first_error %.1f\nkill_to_recovered %.1f\n", noticed, recovered),
        fflush(stdout);
  MPI_Comm_free(&shrunk);
  MPI_Comm_free(&comm);
  return MPI_Finalize();
}
