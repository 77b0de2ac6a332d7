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

int most_copies_kept(const std::vector<std::vector<int>>& holders) {
  std::vector<int> kept(holders.size(), -1);
  for (const std::vector<int>& chosen : holders) {
    for (const int holder : chosen) ++kept[holder];
  }
  return *std::max_element(kept.begin(), kept.end());
}

}  // namespace

TEST_CASE("a parity group has no more ranks on one machine than it can lose") {
  for (const int losses : {1, 2, 3}) {
    for (const std::vector<int>& sizes :
         {std::vector{4, 4}, {2, 2, 2, 2, 2, 2, 2, 2, 2}, {5, 4, 3}}) {
      const std::vector<int> machines = machines_of_sizes(sizes);
      const std::vector<int> groups = bulkhead::kit::choose_parity_groups(machines, 8, losses);
      std::multiset<std::pair<int, int>> places;
      for (std::size_t rank = 0; rank < groups.size(); ++rank) {
        CHECK(std::ranges::count(groups, groups[rank]) > losses);
        CHECK(std::ranges::count(groups, groups[rank]) <= 8);
        places.emplace(groups[rank], machines[rank]);
      }
      for (const auto& place : places) CHECK(places.count(place) <= std::size_t(losses));
    }
  }
  CHECK(bulkhead::kit::choose_parity_groups(std::vector{0, -1, 0, 0}, 8, 1) ==
        std::vector{0, -1, 0, 0});
}

TEST_CASE("copies of a checkpoint go to other ranks, and the first to another machine") {
  const std::vector<std::vector<int>> layouts = {
      {0}, {0, 0, 0, 0}, {0, 0, 1, 1}, {2, 1, 2, 1, 0}, {0, 0, 0, 0, 0, 3}, {0, 1, 1, 1, 2, 2, 3}};
  for (const std::vector<int>& machines : layouts) {
    const bool has_other_machine = std::set(machines.begin(), machines.end()).size() > 1;
    for (int copies = 0; copies < 6; ++copies) {
      const auto holders = bulkhead::kit::choose_holders(machines, copies);
      for (int rank = 0; rank < std::ssize(machines); ++rank) {
        const std::size_t wanted = std::min<std::size_t>(copies + 1, machines.size());
        CHECK(holders[rank].front() == rank);
        CHECK(std::set(holders[rank].begin(), holders[rank].end()).size() == wanted);
        if (copies > 0 && has_other_machine) CHECK(machines[holders[rank][1]] != machines[rank]);
      }
    }
  }
}

TEST_CASE("equal machines are all used, and their ranks keep equal shares") {
  for (int count = 1; count <= 5; ++count) {
    for (int each = 1; each <= 4; ++each) {
      const std::vector<int> machines = machines_of_sizes(std::vector(count, each));
      for (int copies = 0; copies < std::min(7, count * each); ++copies) {
        const auto holders = bulkhead::kit::choose_holders(machines, copies);
        CHECK(most_copies_kept(holders) == copies);
        for (const std::vector<int>& chosen : holders) {
          std::set<int> used;
          for (const int holder : chosen) used.insert(machines[holder]);
          CHECK(std::ssize(used) == std::min(copies + 1, count));
        }
      }
    }
  }
}

TEST_CASE("a replacement alone on its machine is not given a whole machine's copies") {
  for (const auto& sizes : {std::vector{64, 63, 1}, {63, 1, 64, 64}, {8, 1, 1, 6, 8}}) {
    for (int copies = 1; copies <= 4; ++copies) {
      CHECK(most_copies_kept(bulkhead::kit::choose_holders(machines_of_sizes(sizes), copies)) <=
            copies + 1);
    }
  }
}

TEST_CASE("ranks that number the machines differently choose the same holders") {
  CHECK(bulkhead::kit::choose_holders(std::vector{0, 0, 1, 2, 1}, 1) ==
        bulkhead::kit::choose_holders(std::vector{2, 2, 0, 1, 0}, 1));
}
