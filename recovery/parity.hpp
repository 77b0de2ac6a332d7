// Parity in place of copies.
//
// In a group of g pieces that can lose m, each piece is cut into g - m blocks, and has m blocks of
// parity beside it. There are g stripes, each with one block of every member. In stripe s, member t
// has position (t - s) mod g, and the first m positions are parity. So the work is spread evenly.
#pragma once

#include "recovery/piece.hpp"

namespace bulkhead::kit {

// Ranks that hold a piece and its parity, or `nowhere`; and the rank that is to hold both.
struct Whereabouts {
  static constexpr int nowhere = -1;

  int piece;
  int parity;
  int home;
};

// The first piece that is lost for good, if any. `where` goes by first rank.
std::optional<FirstRank> find_lost_piece(const Checkpoint& checkpoint,
                                         std::span<const Whereabouts> where, int losses);

// Collective: computes each piece and parity that is nowhere, out of those in `held`, and puts it
// into `fresh` at its home. `fresh` gives the sizes and groups, and may be `held`.
Status complete_parity(Communicator& comm, std::span<const Whereabouts> where, int losses,
                       const Checkpoint& held, Checkpoint& fresh);

}  // namespace bulkhead::kit
