// Chooses who keeps copies of whose data.
#pragma once

#include <span>
#include <vector>

namespace bulkhead::kit {

// For each rank: itself, and then up to `copies` others. These are on as many other machines as
// there are, before any machine is used twice.
std::vector<std::vector<int>> choose_keepers(std::span<const int> machine_of_rank, int copies);

}  // namespace bulkhead::kit
