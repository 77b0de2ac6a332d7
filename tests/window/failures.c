// The last rank dies while it holds locks and owes epochs, on windows of every flavour at once.
// run: -n 4
#include <signal.h>
#include <sys/time.h>

#include "windows.h"

enum { exclusive, shared, queued, passive, fenced, posted, cases };
enum { large = 1 << 21 };

static int victim;
static char buffer[large];

static void check_failed_list(MPI_Win win) {
  MPI_Group failed, members;
  int count, first = 0, found;
  OK(MPIX_Win_get_failed(win, &failed));
  OK(MPI_Win_get_group(win, &members));
  OK(MPI_Group_size(failed, &count));
  CHECK_EQ(count, 1);
  OK(MPI_Group_translate_ranks(failed, 1, &first, members, &found));
  CHECK_EQ(found, victim);
  OK(MPI_Group_free(&failed));
  OK(MPI_Group_free(&members));
}

static void after_exclusive_holder_died(MPI_Win win) {
  CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPIX_ERR_PROC_FAILED);
  check_failed_list(win);
  CHECK_CLASS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win), MPIX_ERR_PROC_FAILED);
  int code = MPI_Win_lock_all(0, win);
  if (code == MPI_SUCCESS) { /* A lock that takes a message is left to the first access. */
    code = MPI_Get(buffer, 0, MPI_CHAR, 0, 0, 0, MPI_CHAR, win);
    OK(MPI_Win_unlock_all(win));
  }
  CHECK_CLASS(code, MPIX_ERR_PROC_FAILED);
  CHECK_CLASS(MPI_Win_lock(MPI_LOCK_SHARED, victim, 0, win), MPIX_ERR_PROC_FAILED);
  OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, win));
  OK(MPI_Win_unlock(1, win));
}

static void lock_is_available(MPI_Win win) {
  OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win));
  OK(MPI_Win_unlock(0, win));
}

static void access_until_target_dies(Window* window) {
  const MPI_Aint at = window->start[victim];
  int code = MPI_SUCCESS;
  while (code == MPI_SUCCESS) {
    MPI_Request request;
    OK(MPI_Rget(buffer, large, MPI_CHAR, victim, at, large, MPI_CHAR, window->win, &request));
    code = MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  CHECK_CLASS(code, MPIX_ERR_PROC_FAILED);
  CHECK_CLASS(MPI_Put(buffer, 8, MPI_CHAR, victim, at, 8, MPI_CHAR, window->win),
              MPIX_ERR_PROC_FAILED);
  CHECK_CLASS(MPI_Win_flush(victim, window->win), MPIX_ERR_PROC_FAILED);
}

static void the_living_go_on(Window* window, MPI_Comm survivors) {
  const int one = 1;
  for (int epoch = 0; epoch < 2; ++epoch) {
    if (epoch > 0) OK(MPI_Win_lock_all(0, window->win));
    for (int target = 0; target < victim; ++target) {
      OK(MPI_Accumulate(&one, 1, MPI_INT, target, window->start[target], 1, MPI_INT, MPI_SUM,
                        window->win));
    }
    OK(MPI_Win_flush_all(window->win));
    OK(MPI_Win_unlock_all(window->win));
  }
  OK(MPI_Barrier(survivors));
  CHECK_EQ(*(int*)window->memory, 2 * victim);
  for (int i = sizeof(int); i < large; ++i) CHECK_EQ(((char*)window->memory)[i], 0);
}

static void post_or_start(int (*call)(MPI_Group, int, MPI_Win), MPI_Win win, int living, int dead) {
  const int ranks[2] = {living, victim};
  MPI_Group world, group;
  OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
  OK(MPI_Group_incl(world, 1 + dead, ranks, &group));
  OK(call(group, 0, win));
  OK(MPI_Group_free(&group));
  OK(MPI_Group_free(&world));
}

static int put_int(Window* window, int target, const int* value) {
  return MPI_Put(value, 1, MPI_INT, target, window->start[target], 1, MPI_INT, window->win);
}

// A group with a dead member waits for nobody, and its late notices spoil no later epoch.
static void epochs_with_dead_member(Window* window, MPI_Comm survivors) {
  const int next = (rank + 1) % victim, previous = (rank + victim - 1) % victim, value = 100 + next;
  MPI_Win win = window->win;
  post_or_start(MPI_Win_start, win, next, 1);
  CHECK_CLASS(put_int(window, next, &value), MPIX_ERR_PROC_FAILED);
  CHECK_CLASS(MPI_Win_complete(win), MPIX_ERR_PROC_FAILED);
  OK(MPI_Barrier(survivors));
  post_or_start(MPI_Win_post, win, previous, 0);
  CHECK_CLASS(MPI_Win_wait(win), MPIX_ERR_PROC_FAILED);

  post_or_start(MPI_Win_post, win, previous, 1);
  CHECK_CLASS(MPI_Win_wait(win), MPIX_ERR_PROC_FAILED);
  OK(MPI_Barrier(survivors));
  post_or_start(MPI_Win_start, win, next, 0);
  OK(MPI_Win_complete(win));

  post_or_start(MPI_Win_post, win, previous, 0);
  post_or_start(MPI_Win_start, win, next, 0);
  OK(put_int(window, next, &value));
  OK(MPI_Win_complete(win));
  OK(MPI_Win_wait(win));
  CHECK_EQ(*(int*)window->memory, 100 + rank);

  // Freeing must not wait for a post that never comes.
  post_or_start(MPI_Win_start, win, next, 0);
}

static void die_soon(int signal_number) {
  (void)signal_number;
  raise(SIGKILL);
}

int main(int argc, char** argv) {
  Window windows[flavor_count][cases];
  MPI_Comm survivors;
  MPI_Win unborn;
  int agreed = 1;
  start_test(&argc, &argv);
  victim = size - 1;
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank == victim, 0, &survivors));
  for (int f = 0; f < flavor_count; ++f) {
    Window* window = windows[f];
    for (int c = 0; c < cases; ++c) window[c] = open_window(flavors[f], c == passive ? large : 8);
    OK(MPI_Win_lock_all(0, window[passive].win));
    if (rank == 1) OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window[queued].win));
    if (rank != victim) continue;
    OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window[exclusive].win));
    OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window[shared].win));
  }
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &agreed));
  const int first = test_random() % flavor_count;
  if (rank == victim) {
    // It dies in the queue for rank 1's lock, while the others wait for its own.
    const struct itimerval soon = {{0, 0}, {0, 50000}};
    signal(SIGALRM, die_soon);
    setitimer(ITIMER_REAL, &soon, NULL);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[first][queued].win);
    CHECK(!"the lock was granted to two holders");
  }
  if (rank == 0) lock_is_available(windows[first][shared].win);
  if (rank == 1) after_exclusive_holder_died(windows[first][exclusive].win);
  if (rank == 2) access_until_target_dies(&windows[first][passive]);

  for (int f = 0; f < flavor_count; ++f) {
    Window* window = windows[f];
    CHECK_CLASS(MPI_Win_fence(0, window[fenced].win), MPIX_ERR_PROC_FAILED);
    after_exclusive_holder_died(window[exclusive].win);
    lock_is_available(window[shared].win);
    if (rank == 1) OK(MPI_Win_unlock(0, window[queued].win));
    lock_is_available(window[queued].win);
    access_until_target_dies(&window[passive]);
    the_living_go_on(&window[passive], survivors);
    epochs_with_dead_member(&window[posted], survivors);
    for (int c = 0; c < cases; ++c) CHECK_EQ(close_window(&window[c]), MPIX_ERR_PROC_FAILED);
  }
  CHECK_CLASS(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &unborn), MPIX_ERR_PROC_FAILED);
  CHECK(unborn == MPI_WIN_NULL);
  OK(MPI_Win_create_dynamic(MPI_INFO_NULL, survivors, &unborn));
  OK(MPI_Win_free(&unborn));
  OK(MPI_Comm_free(&survivors));
  OK(MPI_Finalize());
  return 0;
}
