/* With no timeout, only a closed connection can tell a parent of its child's death. */
// run: BULKHEAD_FAILURE_TIMEOUT=off -n 1 --on-failure continue
#include "ft/faults.h"

int main(int argc, char** argv) {
  MPI_Comm other;
  int word = 0;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_get_parent(&other));
  const int is_child = other != MPI_COMM_NULL;
  if (!is_child) {
    OK(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other,
                      MPI_ERRCODES_IGNORE));
  }
  OK(MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN));
  if (is_child) {
    OK(MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE));
    usleep(100000); /* So that nothing is in flight. */
    raise(SIGKILL);
  }
  OK(MPI_Send(&word, 1, MPI_INT, 0, 0, other));
  CHECK_CLASS(MPI_Recv(&word, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE), FAILED);
  return MPI_Finalize();
}
