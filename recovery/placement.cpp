#include "recovery/placement.hpp"

#include <algorithm>

namespace bulkhead::kit {

std::vector<std::vector<int>> choose_keepers(std::span<const int> machine_of_rank, int copies) {
  // Ranks number the machines differently, so they go by first appearance.
  std::vector<std::vector<int>> residents;
  std::vector<int> place(*std::max_element(machine_of_rank.begin(), machine_of_rank.end()) + 1, -1);
  for (std::size_t rank = 0; rank < machine_of_rank.size(); ++rank) {
    int& index = place[machine_of_rank[rank]];
    if (index < 0) {
      index = static_cast<int>(residents.size());
      residents.emplace_back();
    }
    residents[index].push_back(static_cast<int>(rank));
  }

  const std::size_t wanted = std::min<std::size_t>(copies + 1, machine_of_rank.size());
  std::vector<std::vector<int>> keepers(machine_of_rank.size());
  for (std::size_t home = 0; home < residents.size(); ++home) {
    for (std::size_t local = 0; local < residents[home].size(); ++local) {
      std::vector<int>& chosen = keepers[residents[home][local]];
      for (std::size_t turn = 0; chosen.size() < wanted; ++turn) {
        const std::vector<int>& machine = residents[(home + turn) % residents.size()];
        const std::size_t lap = turn / residents.size();
        if (lap < machine.size()) chosen.push_back(machine[(local + lap) % machine.size()]);
      }
    }
  }
  return keepers;
}

}  // namespace bulkhead::kit
