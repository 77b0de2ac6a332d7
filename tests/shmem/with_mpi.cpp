// OpenSHMEM from C++, with MPI in the same program, started and ended in either order.
// run: -n 3 -- mpi-outside
// run: -n 3 -- shmem-outside
#include <mpi.h>
#include <pshmem.h>

#include "expect.h"

static int quiets;
extern "C" void shmem_quiet(void) {
  ++quiets;
  pshmem_quiet();
}

int main(int argc, char** argv) {
  static double received;
  static long flag;
  const bool mpi_outside = strcmp(argv[1], "mpi-outside") == 0;
  if (!mpi_outside) shmem_init();
  MPI_Init(&argc, &argv);
  start_test();
  int rank = -1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  EXPECT(rank == me);

  shmem_p(&received, 0.5 + me, next);
  shmem_quiet();
  shmem_atomic_inc(SHMEM_CTX_DEFAULT, &flag, next);
  shmem_wait_until(&flag, SHMEM_CMP_EQ, 1L);
  double sum = 0;
  MPI_Allreduce(&received, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(received == 0.5 + previous && sum == 0.5 * pes * pes && quiets == 1);

  if (mpi_outside) {
    shmem_finalize();
    EXPECT(MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS);
  }
  MPI_Finalize();
  if (!mpi_outside) EXPECT(shmem_sync(SHMEM_TEAM_WORLD) == 0);
  return 0;
}
