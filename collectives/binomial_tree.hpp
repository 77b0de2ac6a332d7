#pragma once

#include <algorithm>
#include <bit>

#include "collectives/team.hpp"

namespace bulkhead {

// The caller's view of a binomial tree. Its subtree is the `members` members from itself on, round
// the ring, and its children are at each power of two of places below that.
struct BinomialTree {
  BinomialTree(const Team& team, int root) {
    const int place = team.after(team.rank, -root);
    const int lowest_bit = place & -place;
    members = place == 0 ? team.size : std::min(lowest_bit, team.size - place);
    parent = team.after(team.rank, -lowest_bit);
  }

  // 0 for a leaf.
  int farthest_child() const {
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(members - 1)));
  }
  int members_under(int child) const { return std::min(child, members - child); }

  int members;
  int parent;
};

}  // namespace bulkhead
