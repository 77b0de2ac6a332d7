#include "collectives/algorithms.hpp"

namespace bulkhead {
namespace {

// Over the members from `first` on: log n rounds, each of which doubles the run of operands that a
// member has combined.
void scan_from(int first, Plan& plan, const Team& team, Operands operands) {
  const std::byte* partial = operands.in;
  std::byte* spare = nullptr;
  for (int gap = 1; gap < team.size - first; gap *= 2) {
    if (gap < team.size - team.rank) {
      plan.send(team[team.rank + gap], Data::raw(partial, operands.bytes));
    }
    if (team.rank - gap < first) continue;
    // What is being sent must not change meanwhile.
    if (partial == operands.out && !spare) spare = plan.scratch(operands.bytes);
    std::byte* sum = partial == operands.out ? spare : operands.out;
    plan.receive_and_combine(team[team.rank - gap], Side::left, partial, sum, operands.bytes);
    partial = sum;
  }
  plan.end_round();
  plan.copy(Data::raw(partial, operands.bytes), Data::raw(operands.out, operands.bytes));
}

}  // namespace

void scan_in(Plan& plan, const Team& team, Operands operands) {
  scan_from(0, plan, team, operands);
}

// A scan of the operands, each moved on by one member.
void exscan_in(Plan& plan, const Team& team, Operands operands) {
  if (team.rank + 1 < team.size) {
    plan.send(team[team.rank + 1], Data::raw(operands.in, operands.bytes));
  }
  if (team.rank == 0) return plan.end_round();
  std::byte* const previous = plan.scratch(operands.bytes);
  plan.receive(team[team.rank - 1], Data::raw(previous, operands.bytes));
  plan.end_round();
  scan_from(1, plan, team, {previous, operands.out, operands.bytes});
}

}  // namespace bulkhead
