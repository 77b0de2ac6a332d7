// What all active ranks together hold of one checkpoint.
#pragma once

#include "recovery/homes.hpp"
#include "recovery/parity.hpp"

namespace bulkhead::kit {

// `take` and `spread` are steps of a `Membership::together`.
class Inventory {
 public:
  Inventory(Communicator& comm, const Homes& homes, int losses, const Checkpoint& held)
      : comm_(comm), homes_(homes), losses_(losses), held_(held) {}

  // Describes the checkpoint in `found`, which may be `held`. A replacement does not know the
  // history until it has restored.
  Status take(bool knows_history, Checkpoint& found);
  // MPIX_ERR_DATA_LOST, at all members alike.
  Status check_whole(const Checkpoint& found) const;
  // Brings each piece to all who should keep it, and computes what parity can. What arrives goes to
  // `found`.
  Status spread(Checkpoint& found) const;

 private:
  Status take_pieces(Checkpoint& found);

  Communicator& comm_;
  const Homes& homes_;
  const int losses_;  // That a parity group outlives.
  const Checkpoint& held_;
  bool any_knows_history_ = false;
  std::vector<Whereabouts> where_;
  std::vector<std::vector<int>> lacking_;  // By piece: its holders that do not have it.
};

}  // namespace bulkhead::kit
