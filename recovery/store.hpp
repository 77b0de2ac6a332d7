// Checkpoints: commit, restore and read.
#pragma once

#include "recovery/archive.hpp"
#include "recovery/commit_schedule.hpp"
#include "recovery/protected_state.hpp"

namespace bulkhead::kit {

// A new checkpoint is built beside the current one, and replaces it only after an agreement. So
// every active rank has the same version, or, being a replacement, none.
class Store {
 public:
  Store(Membership& membership, const Options& options);

  // Collective over `all`, before the first repair.
  Status open(Communicator& all);

  ProtectedState& state() { return state_; }
  Count version() const { return current_.version; }
  bool is_signaled() const { return signals() != signals_served_; }

  // store_commit.cpp
  Status commit();
  Status commit_if_due(bool& committed);
  Status flush();
  // As part of a `Membership::together`: fails if another member is committing.
  Status confirm_end();
  // Collective over the active survivors of a repair that lacked spares: puts the newest version
  // on disk, if it is whole.
  void save_before_giving_up();
  // After `Membership::end`.
  void finish() { archive_.finish(); }

  // store_restore.cpp
  Status restore(Count& version);
  // The last restore failed here alone, after its agreement.
  bool is_half_restored() const { return is_half_restored_; }
  // Fails if the last restore did, unless the program has read the checkpoint by hand since.
  Status check_restored() const;
  Status read(FirstRank first_rank, int id, Data into, Count& bytes);
  // From then on the buffer may be larger than the saved one.
  Status saved_bytes(int id, Count& bytes);

 private:
  struct Step;
  struct Commit;

  bool is_disk_only() const { return options_.memory == Options::Memory::none; }
  std::uint32_t signals() const;
  Status check_spread() const;
  void settle_on_current();
  void keep_current_ready();
  void journal_version(const char* kind, Nanoseconds start, bool uses_disk) const;

  Status share(Step& step, std::vector<Count>& sizes);
  Status build_next(Commit& commit);
  Status spread_next(const Contents& contents);
  Status plan_disk(Commit& commit, bool is_owed);
  Status finish_on_disk(Commit& commit);
  Status save_current(Status& outcome);
  Status miss_the_disk(Count version) const;

  Status gather_from_memory(Checkpoint& fresh, Status& outcome);
  Status gather_latest(Checkpoint& fresh, bool& from_disk, Status& outcome);
  Status check_nothing_is_dropped(const Checkpoint& checkpoint) const;
  void adopt(Checkpoint fresh, bool from_disk);

  Membership& membership_;
  const Options& options_;
  Homes homes_;
  ProtectedState state_;
  CommitSchedule schedule_;
  Checkpoint current_;
  Checkpoint next_;        // Between commits it only keeps its memory.
  Context spread_for_;     // Of the communicator for which `Homes` says where the pieces are.
  Context scheduled_for_;  // Of the one whose members all have the same `schedule_`.
  bool knows_history_ = false;
  bool owes_disk_ = false;        // A failure has spoilt the last save.
  bool has_lost_commit_ = false;  // On disk only: the last one was not saved.
  bool is_half_restored_ = false;
  bool has_unfilled_buffers_ = false;
  std::uint32_t signals_served_ = 0;
  Archive archive_;  // Last, since it may be saving either checkpoint.
};

}  // namespace bulkhead::kit
