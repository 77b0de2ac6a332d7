// Locks and flushes.
#include "mpi/window/passive_target.hpp"

#include "mpi/entry/entry.hpp"

namespace bulkhead {
namespace {

using remote::Until;

[[gnu::always_inline]] inline Status flush_target(Window& win, int rank, Until until) {
  if (rank == MPI_PROC_NULL) return win.check_not_revoked();
  if (!win.has_member(rank)) return win.bad_rank(rank);
  const bool is_locked =
      win.epoch == Window::Epoch::lock_all ||
      (win.epoch == Window::Epoch::locks && win.targets[rank].state >= Window::TargetState::open);
  if (!is_locked) return win.out_of_epoch("the target is not locked", rank);
  return win.region.flushes.flush(rank, until);
}

Status flush_targets(Window& win, Until until) {
  return win.is_passive() ? win.region.flushes.flush_all(until)
                          : win.out_of_epoch("no target is locked");
}

void forget_lock(Window& win, int rank) {
  win.targets[rank].state = Window::TargetState::none;
  if (--win.lock_count == 0) win.epoch = Window::Epoch::none;
}

Status take_lock(Window& win, int rank, bool exclusive, int assertion) {
  Window::TargetState& state = win.targets[rank].state;
  ++win.lock_count;
  state = Window::TargetState::locking;
  const bool unchecked = assertion & MPI_MODE_NOCHECK;
  const Status status = revoke_if_out_of_memory(win, [&] {
    return unchecked ? win.region.members.check(rank) : win.region.locks.lock(rank, exclusive);
  });
  state = unchecked ? Window::TargetState::open : Window::TargetState::locked;
  if (!status.ok()) state = Window::TargetState::none;
  return status;
}

Status drop_lock(Window& win, int rank) {
  const bool held = win.targets[rank].state == Window::TargetState::locked;
  const Status status = revoke_if_out_of_memory(
      win, [&] { return held ? win.region.locks.unlock(rank) : win.region.flushes.flush(rank); });
  forget_lock(win, rank);
  return status;
}

// Loads and stores reach these without a call, so their locks cannot wait for a first use.
bool is_within_reach(const Window& win, int rank) {
  const remote::Member& member = win.region.members[rank];
  return rank == win.comm().rank() || member.tables || member.memory ||
         win.flavor == MPI_WIN_FLAVOR_SHARED;
}

}  // namespace

Status lock_at_first_use(Window& win, int rank) {
  Window::TargetState& state = win.targets[rank].state;
  wait_until([&] { return state != Window::TargetState::locking; });
  if (state != Window::TargetState::none) return {};
  const Status status = take_lock(win, rank, false, 0);
  if (!status.ok()) forget_lock(win, rank);
  note_activity();  // Other threads may wait above.
  return status;
}

Status release_all_locks(Window& win) {
  Status status = revoke_if_out_of_memory(win, [&] { return win.region.flushes.flush_all(); });
  for (int rank = 0; win.has_member(rank); ++rank) {
    Window::TargetState& state = win.targets[rank].state;
    if (state != Window::TargetState::locked || !win.comm().group().peer(rank).alive()) {
      state = Window::TargetState::none;
      continue;
    }
    const Status dropped = drop_lock(win, rank);
    if (status.ok() && dropped.code != MPIX_ERR_PROC_FAILED) status = dropped;
  }
  win.lock_count = 0;
  win.epoch = Window::Epoch::none;
  return status;
}

namespace api {

Status win_lock(int lock_type, int rank, int assertion, Window& win) {
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) {
    return fail(MPI_ERR_LOCKTYPE, "lock_type is %d, not MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE",
                lock_type);
  }
  BULKHEAD_TRY(check_assertion(assertion, MPI_MODE_NOCHECK));
  if (rank == MPI_PROC_NULL) return win.check_not_revoked();
  if (!win.has_member(rank)) return win.bad_rank(rank);
  if (win.is_accessing() && win.epoch != Window::Epoch::locks) {
    return win.out_of_epoch("another kind of access epoch is open");
  }
  if (win.targets[rank].state != Window::TargetState::none) {
    return win.out_of_epoch("this process has already locked the target");
  }
  win.epoch = Window::Epoch::locks;
  const Status status = take_lock(win, rank, lock_type == MPI_LOCK_EXCLUSIVE, assertion);
  if (!status.ok()) forget_lock(win, rank);
  return status;
}

Status win_unlock(int rank, Window& win) {
  if (rank == MPI_PROC_NULL) return win.check_not_revoked();
  if (!win.has_member(rank)) return win.bad_rank(rank);
  if (win.epoch != Window::Epoch::locks || win.targets[rank].state < Window::TargetState::open) {
    return win.out_of_epoch("the target was not locked by MPI_Win_lock", rank);
  }
  return drop_lock(win, rank);
}

// Locks that take a message are left to `lock_at_first_use`.
Status win_lock_all(int assertion, Window& win) {
  BULKHEAD_TRY(check_assertion(assertion, MPI_MODE_NOCHECK));
  BULKHEAD_TRY(win.check_not_revoked());
  if (win.is_accessing()) return win.out_of_epoch("an access epoch is already open");
  win.epoch = Window::Epoch::lock_all;
  for (int rank = 0; win.has_member(rank); ++rank) {
    const Peer& target = win.comm().group().peer(rank);
    if (!target.alive() || !(assertion & MPI_MODE_NOCHECK || is_within_reach(win, rank))) continue;
    const Status status = take_lock(win, rank, false, assertion);
    if (status.ok() || (status.code == MPIX_ERR_PROC_FAILED && !target.alive())) continue;
    (void)release_all_locks(win);
    return status;
  }
  return {};
}

Status win_unlock_all(Window& win) {
  if (win.epoch == Window::Epoch::lock_all) return release_all_locks(win);
  return win.out_of_epoch("MPI_Win_lock_all was not called");
}

[[gnu::always_inline]] inline Status win_flush(int rank, Window& win) {
  return flush_target(win, rank, Until::remote_completion);
}
Status win_flush_all(Window& win) { return flush_targets(win, Until::remote_completion); }
Status win_flush_local(int rank, Window& win) {
  return flush_target(win, rank, Until::local_completion);
}
Status win_flush_local_all(Window& win) { return flush_targets(win, Until::local_completion); }

Status win_sync(Window& win) {
  win.region.flushes.poll_now_and_then();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return {};
}

}  // namespace api
}  // namespace bulkhead
