// The one order in which every algorithm combines operands, so that all give the same bits.
#pragma once

#include <bit>

namespace bulkhead {

// A balanced binary tree over a power of two of leaves, in rank order. The first few leaves are a
// pair of ranks each, and the rest one rank.
struct ReductionTree {
  explicit ReductionTree(int size)
      : leaves(static_cast<int>(std::bit_floor(static_cast<unsigned>(size)))),
        pairs(size - leaves) {}

  int leaf_of(int rank) const { return rank < 2 * pairs ? rank / 2 : rank - pairs; }
  int first_rank(int leaf) const { return leaf < pairs ? 2 * leaf : leaf + pairs; }
  bool is_pair(int leaf) const { return leaf < pairs; }
  // Who holds the result of some leaves on its way to `root`.
  int holder(int first_leaf, int count, int root) const {
    const int first = first_rank(first_leaf);
    return root >= first && root < first_rank(first_leaf + count) ? root : first;
  }

  int leaves;
  int pairs;
};

}  // namespace bulkhead
