#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "recovery/placement.hpp"

namespace {

std::vector<int> machines_of_sizes(const std::vector<int>& sizes) {
  std::vector<int> machines;
  for (int machine = 0; machine < std::ssize(sizes); ++machine) {
    machines.insert(machines.end(), sizes[machine], machine);
  }
  return machines;
}

int most_copies_kept(const std::vector<std::vector<int>>& keepers) {
  std::vector<int> kept(keepers.size(), -1);
  for (const std::vector<int>& chosen : keepers) {
    for (const int keeper : chosen) ++kept[keeper];
  }
  return *std::max_element(kept.begin(), kept.end());
}

}  // namespace

TEST_CASE("copies of a checkpoint go to other ranks, and the first to another machine") {
  const std::vector<std::vector<int>> layouts = {
      {0}, {0, 0, 0, 0}, {0, 0, 1, 1}, {2, 1, 2, 1, 0}, {0, 0, 0, 0, 0, 3}, {0, 1, 1, 1, 2, 2, 3}};
  for (const std::vector<int>& machines : layouts) {
    const bool has_other_machine = std::set(machines.begin(), machines.end()).size() > 1;
    for (int copies = 0; copies < 6; ++copies) {
      const auto keepers = bulkhead::kit::choose_keepers(machines, copies);
      for (int rank = 0; rank < std::ssize(machines); ++rank) {
        const std::size_t wanted = std::min<std::size_t>(copies + 1, machines.size());
        CHECK(keepers[rank].front() == rank);
        CHECK(std::set(keepers[rank].begin(), keepers[rank].end()).size() == wanted);
        if (copies > 0 && has_other_machine) CHECK(machines[keepers[rank][1]] != machines[rank]);
      }
    }
  }
}

TEST_CASE("equal machines are all used, and their ranks keep equal shares") {
  for (int count = 1; count <= 5; ++count) {
    for (int each = 1; each <= 4; ++each) {
      const std::vector<int> machines = machines_of_sizes(std::vector(count, each));
      for (int copies = 0; copies < std::min(7, count * each); ++copies) {
        const auto keepers = bulkhead::kit::choose_keepers(machines, copies);
        CHECK(most_copies_kept(keepers) == copies);
        for (const std::vector<int>& chosen : keepers) {
          std::set<int> used;
          for (const int keeper : chosen) used.insert(machines[keeper]);
          CHECK(std::ssize(used) == std::min(copies + 1, count));
        }
      }
    }
  }
}

TEST_CASE("a replacement alone on its machine is not given a whole machine's copies") {
  for (const auto& sizes : {std::vector{64, 63, 1}, {63, 1, 64, 64}, {8, 1, 1, 6, 8}}) {
    for (int copies = 1; copies <= 4; ++copies) {
      CHECK(most_copies_kept(bulkhead::kit::choose_keepers(machines_of_sizes(sizes), copies)) <=
            copies + 1);
    }
  }
}

TEST_CASE("ranks that number the machines differently choose the same keepers") {
  CHECK(bulkhead::kit::choose_keepers(std::vector{0, 0, 1, 2, 1}, 1) ==
        bulkhead::kit::choose_keepers(std::vector{2, 2, 0, 1, 0}, 1));
}
