// Which active rank keeps which piece.
#pragma once

#include "recovery/piece.hpp"

namespace bulkhead::kit {

class Homes {
 public:
  Homes(const Membership& membership, const Options& options)
      : membership_(membership), options_(options) {}

  // Before the rest is used. May throw.
  void follow_repair();

  // The member that is sure to hold a piece after a commit or a restore.
  int home_of(FirstRank first_rank) const;
  // Its home, and then those that keep copies.
  const std::vector<int>& holders_of(FirstRank first_rank) const {
    return holders_[home_of(first_rank)];
  }
  bool is_kept_here(FirstRank first_rank) const;
  // Of the pieces that exist.
  std::vector<FirstRank> at_home(const Checkpoint& checkpoint) const;
  // Those, and the copies here whose home is another machine.
  std::vector<FirstRank> for_local_disk(const Checkpoint& checkpoint) const;

  // For each piece; see `Checkpoint::groups`. Empty without parity.
  std::vector<int> choose_groups(const Checkpoint& checkpoint) const;

  int machine_count() const { return machine_count_; }
  bool is_first_of_machine() const;

 private:
  int own_rank() const { return membership_.inner().rank(); }

  const Membership& membership_;
  const Options& options_;
  Context followed_;
  std::vector<int> machines_;  // By rank, numbered in the order of their first ranks.
  int machine_count_ = 0;
  std::vector<std::vector<int>> holders_;  // By rank.
};

}  // namespace bulkhead::kit
