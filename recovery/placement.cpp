#include "recovery/placement.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>

namespace bulkhead::kit {
namespace {

// Places one more copy of every rank's data in each round.
class Placement {
 public:
  explicit Placement(std::span<const int> machine_of_rank)
      : holders(machine_of_rank.size()), homes_(machine_of_rank.size()), loads_(homes_.size()) {
    // Ranks number the machines differently, so they go by first appearance.
    std::vector<int> place(*std::max_element(machine_of_rank.begin(), machine_of_rank.end()) + 1,
                           -1);
    for (int rank = 0; rank < std::ssize(machine_of_rank); ++rank) {
      int& index = place[machine_of_rank[rank]];
      if (index < 0) {
        index = static_cast<int>(machines_.size());
        machines_.emplace_back();
      }
      homes_[rank] = index;
      machines_[index].ranks.push_back(rank);
      holders[rank] = {rank};
    }
  }

  void place_next_copy() {
    ++round_;
    for (const Machine& home : machines_) {
      for (std::size_t local = 0; local < home.ranks.size(); ++local) {
        std::vector<int>& chosen = holders[home.ranks[local]];
        const int holder = choose_rank(choose_machine(chosen), local, chosen);
        chosen.push_back(holder);
        ++loads_[holder];
        ++machines_[homes_[holder]].load;
      }
    }
  }

  std::vector<std::vector<int>> holders;

 private:
  struct Machine {
    std::vector<int> ranks;
    std::size_t load = 0;
  };

  std::size_t held_on(std::size_t machine, const std::vector<int>& chosen) const {
    return std::count_if(chosen.begin(), chosen.end(),
                         [&](int rank) { return homes_[rank] == machine; });
  }

  // The lowest cost, and among equals the next in the ring.
  std::size_t choose_machine(const std::vector<int>& chosen) const {
    using Cost = std::tuple<bool, std::size_t, std::size_t>;
    Cost lowest{true, SIZE_MAX, SIZE_MAX};
    std::size_t best = 0;
    for (std::size_t turn = 1; turn <= machines_.size() && lowest != Cost{}; ++turn) {
      const std::size_t index = (homes_[chosen.back()] + turn) % machines_.size();
      const Machine& machine = machines_[index];
      const std::size_t held = held_on(index, chosen);
      if (held == machine.ranks.size()) continue;
      const std::size_t each = machine.load / machine.ranks.size();
      const Cost cost{round_ == 1 && held > 0, each < round_ ? 0 : each, held};
      if (cost < lowest) std::tie(lowest, best) = std::tie(cost, index);
    }
    return best;
  }

  int choose_rank(std::size_t machine, std::size_t local, const std::vector<int>& chosen) const {
    const std::vector<int>& ranks = machines_[machine].ranks;
    const std::size_t first = local + held_on(machine, chosen);
    int best = -1;
    for (std::size_t turn = 0; turn < ranks.size(); ++turn) {
      const int rank = ranks[(first + turn) % ranks.size()];
      if (std::find(chosen.begin(), chosen.end(), rank) != chosen.end()) continue;
      if (loads_[rank] < round_) return rank;
      if (best < 0 || loads_[rank] < loads_[best]) best = rank;
    }
    return best;
  }

  std::vector<Machine> machines_;
  std::vector<std::size_t> homes_;  // By rank, as are the loads.
  std::vector<std::size_t> loads_;  // Of others' pieces.
  std::size_t round_ = 0;
};

}  // namespace

std::vector<std::vector<int>> choose_holders(std::span<const int> machine_of_rank, int copies) {
  Placement placement(machine_of_rank);
  for (int copy = 1; copy <= copies && copy < std::ssize(machine_of_rank); ++copy) {
    placement.place_next_copy();
  }
  return std::move(placement.holders);
}

// Machine after machine, the members are dealt to the groups in turn.
std::vector<int> choose_parity_groups(std::span<const int> machine_of_member, int largest,
                                      int losses) {
  std::map<int, std::vector<int>> machines;
  int members = 0;
  int most_on_one = 0;
  for (int member = 0; member < std::ssize(machine_of_member); ++member) {
    if (machine_of_member[member] < 0) continue;
    std::vector<int>& neighbours = machines[machine_of_member[member]];
    neighbours.push_back(member);
    most_on_one = std::max(most_on_one, static_cast<int>(neighbours.size()));
    ++members;
  }
  const int to_outlive_a_machine = machines.size() > 1 ? (most_on_one + losses - 1) / losses : 1;
  const int wanted = std::max((members + largest - 1) / largest, to_outlive_a_machine);
  const int group_count = std::max(1, std::min(wanted, members / (losses + 1)));
  std::vector<int> groups(machine_of_member.size(), -1);
  for (int turn = 0; const auto& [machine, neighbours] : machines) {
    for (const int member : neighbours) groups[member] = turn++ % group_count;
  }
  return groups;
}

}  // namespace bulkhead::kit
