// Chooses who keeps copies of whose data.
#pragma once

#include <span>
#include <vector>

namespace bulkhead::kit {

// For each rank: itself, and then up to `copies` others. The first of these is on another machine
// if there is one. Later ones are on as many machines as possible, but pass over a machine whose
// ranks keep their share already.
std::vector<std::vector<int>> choose_holders(std::span<const int> machine_of_rank, int copies);

// Gives each member's group. One whose machine is -1 is absent, and gets -1. Groups have more
// members than they can lose, and about `largest` at most. They are made smaller where that keeps
// a machine from having more than `losses` members of one.
std::vector<int> choose_parity_groups(std::span<const int> machine_of_member, int largest,
                                      int losses);

}  // namespace bulkhead::kit
