// A revoke ends every pending and later non-local call on a window, and nothing else.
// run: -n 6
#include "windows.h"

static void block_until_revoked(Window* window) {
  MPI_Win win = window->win;
  MPI_Group world, first;
  const int zero = 0;
  int code = MPI_SUCCESS;
  OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
  OK(MPI_Group_incl(world, 1, &zero, &first));
  if (rank == 3) OK(MPI_Win_post(first, 0, win));
  if (rank == 4) OK(MPI_Win_start(first, 0, win));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 1) code = MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
  if (rank == 2) code = MPI_Win_fence(0, win);
  if (rank == 3) code = MPI_Win_wait(win);
  if (rank == 4) code = MPI_Win_complete(win);
  if (rank == 5) code = close_window(window);
  CHECK_CLASS(code, MPIX_ERR_REVOKED);
  OK(MPI_Group_free(&first));
  OK(MPI_Group_free(&world));
}

static void revoke_while_locked(Window* window) {
  int flag, value = 0;
  OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
  OK(MPIX_Win_is_revoked(window->win, &flag));
  CHECK(!flag);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  // Usually the others are waiting by the end of this; the outcome is the same if not.
  for (const double end = MPI_Wtime() + 0.01 * (test_random() % 3); MPI_Wtime() < end;) continue;
  OK(MPIX_Win_revoke(window->win));
  CHECK_CLASS(MPI_Put(&value, 1, MPI_INT, 0, window->start[0], 1, MPI_INT, window->win),
              MPIX_ERR_REVOKED);
  CHECK_CLASS(MPI_Win_unlock(0, window->win), MPIX_ERR_REVOKED);
}

static void check_revoked(Window* window) {
  MPI_Request request;
  MPI_Group failed;
  int flag;
  OK(MPIX_Win_is_revoked(window->win, &flag));
  CHECK(flag);
  CHECK_CLASS(MPI_Win_lock_all(0, window->win), MPIX_ERR_REVOKED);
  CHECK_CLASS(MPI_Win_fence(0, window->win), MPIX_ERR_REVOKED);
  CHECK_CLASS(MPI_Get(&flag, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, window->win),
              MPIX_ERR_REVOKED);
  OK(MPI_Rget(&flag, 1, MPI_INT, 0, window->start[0], 1, MPI_INT, window->win, &request));
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
  OK(MPIX_Win_get_failed(window->win, &failed));
  CHECK(failed == MPI_GROUP_EMPTY);
  CHECK_EQ(close_window(window), MPIX_ERR_REVOKED);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv);
  Window bystander = open_window(MPI_WIN_FLAVOR_CREATE, 8);
  for (int f = 0; f < flavor_count; ++f) {
    Window window = open_window(flavors[f], 8);
    if (rank == 0) {
      revoke_while_locked(&window);
    } else {
      block_until_revoked(&window);
    }
    if (rank != 5) check_revoked(&window);
    OK(MPI_Win_fence(0, bystander.win));
  }
  OK(close_window(&bystander));
  OK(MPI_Finalize());
  return 0;
}
