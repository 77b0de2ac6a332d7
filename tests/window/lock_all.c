/* MPI_Win_lock_all locks a member that takes a message only when it is used, and soundly. */
// run: BULKHEAD_TRANSPORTS=tcp BULKHEAD_FAILURE_TIMEOUT=off -n 16 -- sockets
// run: -n 3
// run: BULKHEAD_ON_FAILURE=continue -n 2 -- death
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <sys/stat.h>

#include "windows.h"

static int count_sockets(void) {
  struct stat facts;
  int count = 0;
  for (int fd = 0; fd < 1024; fd++) count += fstat(fd, &facts) == 0 && S_ISSOCK(facts.st_mode);
  return count;
}

static void unused_members_cost_no_connection(void) {
  Window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, sizeof rank);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  const int before = count_sockets();
  OK(MPI_Win_lock_all(0, window.win));
  OK(MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window.win));
  for (int member = 0; member < size; member++) OK(MPI_Win_flush(member, window.win));
  OK(MPI_Win_unlock_all(window.win));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  CHECK(count_sockets() - before <= 4); /* With two neighbours, each of which may call too. */
  CHECK_EQ(*(int*)window.memory, (rank + size - 1) % size);
  OK(close_window(&window));
}

/* Rank 1 makes the word odd and then even again under an exclusive lock. */
static void readers_see_no_exclusive_epoch_half_done(int flavor) {
  Window window = open_window(flavor, sizeof(int));
  const MPI_Aint at = window.start[0];
  for (int round = 0; round < 100; round++) {
    if (rank == 1) {
      OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.win));
      for (int value = 2 * round + 1; value <= 2 * round + 2; value++) {
        OK(MPI_Put(&value, 1, MPI_INT, 0, at, 1, MPI_INT, window.win));
        OK(MPI_Win_flush(0, window.win));
        if (value % 2) OK(MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD));
      }
      OK(MPI_Win_unlock(0, window.win));
    } else if (rank == 2) {
      int value = -1;
      OK(MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
      OK(MPI_Win_lock_all(0, window.win));
      OK(MPI_Get(&value, 1, MPI_INT, 0, at, 1, MPI_INT, window.win));
      OK(MPI_Win_unlock_all(window.win));
      CHECK_EQ(value, 2 * round + 2);
    }
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
  OK(close_window(&window));
}

/* Rank 1 holds its own lock, and dies once rank 0 is about to wait for it. */
static void a_member_that_dies_meanwhile_is_left_out(void) {
  Window window = open_window(MPI_WIN_FLAVOR_ALLOCATE, sizeof rank);
  if (rank == 1) OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window.win));
  if (rank == 0) OK(MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  if (rank == 1) {
    OK(MPI_Ssend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
    raise(SIGKILL);
  }
  OK(MPI_Win_lock_all(0, window.win));
  CHECK_CLASS(MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window.win), MPIX_ERR_PROC_FAILED);
  OK(MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window.win));
  OK(MPI_Win_unlock_all(window.win));
  CHECK_EQ(close_window(&window), MPIX_ERR_PROC_FAILED);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv);
  if (argc > 1 && strcmp(argv[1], "death") == 0) {
    a_member_that_dies_meanwhile_is_left_out();
  } else if (argc > 1) {
    unused_members_cost_no_connection();
  } else {
    readers_see_no_exclusive_epoch_half_done(MPI_WIN_FLAVOR_ALLOCATE);
    readers_see_no_exclusive_epoch_half_done(MPI_WIN_FLAVOR_CREATE);
  }
  return MPI_Finalize();
}
