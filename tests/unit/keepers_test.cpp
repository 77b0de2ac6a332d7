#include <doctest/doctest.h>

#include <set>

#include "recovery/placement.hpp"

TEST_CASE("copies of a checkpoint go to as many machines as there are") {
  const std::vector<std::vector<int>> layouts = {
      {0}, {0, 0, 0, 0}, {0, 0, 1, 1}, {2, 1, 2, 1, 0}, {0, 0, 0, 0, 0, 3}, {0, 1, 1, 1, 2, 2, 3}};
  for (const std::vector<int>& machines : layouts) {
    const std::size_t machine_count = std::set(machines.begin(), machines.end()).size();
    for (int copies = 0; copies < 6; ++copies) {
      const auto keepers = bulkhead::kit::choose_keepers(machines, copies);
      for (int rank = 0; rank < std::ssize(machines); ++rank) {
        std::set<int> used;
        for (const int keeper : keepers[rank]) used.insert(machines[keeper]);
        const std::size_t wanted = std::min<std::size_t>(copies + 1, machines.size());
        CHECK(keepers[rank].front() == rank);
        CHECK(std::set(keepers[rank].begin(), keepers[rank].end()).size() == wanted);
        CHECK(used.size() == std::min(wanted, machine_count));
      }
    }
  }
}

TEST_CASE("ranks that number the machines differently choose the same keepers") {
  CHECK(bulkhead::kit::choose_keepers(std::vector{0, 0, 1, 2, 1}, 1) ==
        bulkhead::kit::choose_keepers(std::vector{2, 2, 0, 1, 0}, 1));
}
