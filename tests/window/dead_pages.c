// A neighbour lets go of a dead rank's window memory, even while it computes, unless the program
// has a pointer into it.
// run: BULKHEAD_TRANSPORTS=auto -n 3 --on-failure continue
#define _POSIX_C_SOURCE 200809L
#include <signal.h>

#include "shared_mappings.h"
#include "windows.h"

enum { BYTES = 4 << 20, VICTIM = 2, LENDER = 1 };

int main(int argc, char** argv) {
  char byte = 7, *lent[2] = {NULL, NULL};
  MPI_Aint bytes;
  int unit;
  start_test(&argc, &argv);
  Window windows[] = {open_window(MPI_WIN_FLAVOR_ALLOCATE, BYTES),
                      open_window(MPI_WIN_FLAVOR_CREATE + alloc_mem, BYTES),
                      open_window(MPI_WIN_FLAVOR_DYNAMIC + alloc_mem, BYTES)};
  for (int i = 0; i < 3; ++i) {
    OK(MPI_Win_lock(MPI_LOCK_SHARED, VICTIM, 0, windows[i].win));
    OK(MPI_Put(&byte, 1, MPI_CHAR, VICTIM, windows[i].start[VICTIM], 1, MPI_CHAR, windows[i].win));
    OK(MPI_Win_flush(VICTIM, windows[i].win));
    if (rank == LENDER && i < 2)
      OK(MPI_Win_shared_query(windows[i].win, VICTIM, &bytes, &unit, &lent[i]));
  }
  const long before = mapped_segment_bytes();
  const int open_before = open_segments();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == VICTIM) raise(SIGKILL);

  while (before - mapped_segment_bytes() < (rank == LENDER ? 1L : 3L) * BYTES) continue;
  for (int i = 0; i < 3; ++i) {
    CHECK_CLASS(
        MPI_Get(&byte, 1, MPI_CHAR, VICTIM, windows[i].start[VICTIM], 1, MPI_CHAR, windows[i].win),
        MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Win_unlock(VICTIM, windows[i].win), MPIX_ERR_PROC_FAILED);
  }
  CHECK_EQ(open_segments(), open_before - 1);
  if (rank == LENDER) CHECK(*lent[0] == 7 && *lent[1] == 7);
  CHECK_CLASS(MPI_Win_shared_query(windows[0].win, VICTIM, &bytes, &unit, &lent[0]),
              rank == LENDER ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED);
  for (int i = 0; i < 3; ++i) close_window(&windows[i]);
  return MPI_Finalize();
}
