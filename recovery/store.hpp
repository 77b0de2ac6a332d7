// Checkpoints in memory: commit, restore and read.
#pragma once

#include <set>

#include "recovery/archive.hpp"
#include "recovery/options.hpp"
#include "recovery/piece.hpp"

namespace bulkhead::kit {

// A new checkpoint is built beside the current one, and replaces it only after an agreement. So
// every active rank has the same version, or, being a replacement, none.
class Store {
 public:
  Store(Membership& membership, const Options& options);

  // Collective over `all`, before `Membership::assemble`.
  Status open(Communicator& all);
  void protect(int id, ProtectedBuffer buffer);
  Status commit();
  Status restore(Count& version);
  Status read(FirstRank first_rank, int id, Data into, Count& bytes);
  // As part of a `Membership::together`: fails if another member is committing.
  Status confirm_end();

  // Collective over the active survivors of a repair that lacked spares: puts the newest version
  // on disk, if it is whole.
  void save_before_giving_up();
  // After `Membership::end`.
  void finish() { archive_.finish(); }

  // From then on the buffer may be larger than the saved one.
  Status saved_bytes(int id, Count& bytes);
  bool is_signaled() const;

 private:
  class Inventory;

  void follow_repair();
  // The member that is sure to hold a first rank's piece after a commit or a restore.
  int home_of(FirstRank first_rank) const;
  std::vector<FirstRank> first_ranks_at_home() const;
  std::uint32_t signals() const;
  void keep_current_ready();
  Status check_spread() const;
  Status share_sizes(Count own_size, std::vector<Count>& sizes, Count& version);
  Status build_next();
  Status gather_latest(Checkpoint& fresh, bool& from_disk, Status& outcome);
  Status check_buffers_fit(const Checkpoint& checkpoint) const;
  Status fill_buffers() const;

  Membership& membership_;
  const Options& options_;
  ProtectedBuffers buffers_;
  std::set<int> measured_;  // The ids whose saved size the program has asked for.
  Checkpoint current_;
  Checkpoint next_;                        // Between commits it only keeps its memory.
  std::vector<std::vector<int>> holders_;  // By rank.
  Context holders_for_;
  Context spread_for_;  // Of the communicator for which `home_of` holds.
  bool knows_history_ = false;
  bool owes_disk_ = false;
  std::uint32_t signals_served_ = 0;
  Archive archive_;  // Last, since it may be saving the current checkpoint.
};

}  // namespace bulkhead::kit
