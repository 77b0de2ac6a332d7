// A target whose heap is exhausted answers small accesses, and refuses a large one.
// run: -n 2 --inject nomem:rank=1,call=MPI_Get_version,allocation=1,count=all
#include "windows.h"

enum { large = 1 << 20 };
static char fetched[large];

int main(int argc, char** argv) {
  int token = 0, version;
  start_test(&argc, &argv);
  Window window = open_window(MPI_WIN_FLAVOR_CREATE, large);
  *(char*)window.memory = 9;
  OK(MPI_Win_lock_all(0, window.win));
  OK(MPI_Sendrecv_replace(&token, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                          MPI_STATUS_IGNORE));
  OK(MPI_Get_version(&version, &version));
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &version));
  if (rank == 0) {
    OK(MPI_Get(fetched, 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, window.win));
    OK(MPI_Win_flush(1, window.win));
    CHECK_EQ(fetched[0], 9);
    int code = MPI_Get(fetched, large, MPI_CHAR, 1, 0, large, MPI_CHAR, window.win);
    if (code == MPI_SUCCESS) code = MPI_Win_flush(1, window.win);
    CHECK_CLASS(code, MPI_ERR_NO_MEM);
    OK(MPI_Get(fetched + 1, 1, MPI_CHAR, 1, 0, 1, MPI_CHAR, window.win));
    OK(MPI_Win_flush(1, window.win));
    CHECK_EQ(fetched[1], 9);
    OK(MPIX_Win_revoke(window.win));
  }
  for (int revoked = 0; !revoked;) OK(MPIX_Win_is_revoked(window.win, &revoked));
  CHECK_EQ(close_window(&window), MPIX_ERR_REVOKED);
  OK(MPI_Finalize());
  return 0;
}
