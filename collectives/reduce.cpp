// Reduce and allreduce. Every algorithm keeps the operands in rank order.
#include <array>

#include "collectives/algorithms.hpp"
#include "collectives/choice.hpp"
#include "collectives/reduction_tree.hpp"

namespace bulkhead {
namespace {

constexpr int every_member = -1;

Side side_of(int other, int own) { return other < own ? Side::left : Side::right; }

void copy_packed(Plan& plan, const std::byte* from, std::byte* to, Count bytes) {
  plan.copy(Data::raw(from, bytes), Data::raw(to, bytes));
}

// log n rounds, each with the whole buffer. Partial results go to `out` on any member that has one.
void reduce_by_tree(Plan& plan, const Team& team, Operands operands, int root) {
  const ReductionTree tree(team.size);
  const int leaf = tree.leaf_of(team.rank);
  const std::byte* partial = operands.in;
  std::byte* sum = operands.out;
  // False once the caller's part is over.
  const auto merge = [&](int other, int holder) {
    if (holder != team.rank) {
      plan.send(team[holder], Data::raw(partial, operands.bytes));
      plan.end_round();
      return false;
    }
    if (!sum) sum = plan.scratch(operands.bytes);
    plan.receive_and_combine(team[other], side_of(other, team.rank), partial, sum, operands.bytes);
    partial = sum;
    return true;
  };
  if (tree.is_pair(leaf) && !merge(team.rank ^ 1, tree.holder(leaf, 1, root))) return;
  for (int width = 1; width < tree.leaves; width *= 2) {
    const int sibling = (leaf & -width) ^ width;
    if (!merge(tree.holder(sibling, width, root),
               tree.holder(leaf & -(2 * width), 2 * width, root))) {
      return;
    }
  }
}

// Lets an algorithm for a power of two of members run on any number: one of each pair stands in
// for both.
class Pairing {
 public:
  Pairing(Plan& plan, const Team& team, Operands operands, int root)
      : tree(team.size),
        leaf(tree.leaf_of(team.rank)),
        partial(operands.in),
        plan_(plan),
        team_(team),
        operands_(operands),
        root_(root) {}

  bool stands_in() const { return tree.holder(leaf, 1, root_) == team_.rank; }
  Route route_to(int other_leaf) const { return team_[tree.holder(other_leaf, 1, root_)]; }

  void enter(std::byte* sum) {
    if (!tree.is_pair(leaf)) return;
    const int other = team_.rank ^ 1;
    if (stands_in()) {
      plan_.receive_and_combine(team_[other], side_of(other, team_.rank), partial, sum,
                                operands_.bytes);
      partial = sum;
    } else {
      plan_.send(team_[other], Data::raw(partial, operands_.bytes));
      plan_.end_round();
    }
  }

  void leave() {
    if (!tree.is_pair(leaf) || root_ != every_member) return;
    const Data result = Data::raw(operands_.out, operands_.bytes);
    if (stands_in()) {
      plan_.send(team_[team_.rank ^ 1], result);
    } else {
      plan_.receive(team_[team_.rank ^ 1], result);
    }
    plan_.end_round();
  }

  const ReductionTree tree;
  const int leaf;
  const std::byte* partial;

 private:
  Plan& plan_;
  const Team& team_;
  Operands operands_;
  int root_;
};

// log n rounds, in which members swap the whole buffer.
void allreduce_by_doubling(Plan& plan, const Team& team, Operands operands) {
  Pairing pairing(plan, team, operands, every_member);
  pairing.enter(operands.out);
  if (pairing.stands_in()) {
    const std::byte* partial = pairing.partial;
    std::byte* spare = nullptr;
    for (int bit = 1; bit < pairing.tree.leaves; bit *= 2) {
      // What is being sent must not change meanwhile.
      if (partial == operands.out && !spare) spare = plan.scratch(operands.bytes);
      std::byte* sum = partial == operands.out ? spare : operands.out;
      const int other = pairing.leaf ^ bit;
      plan.send(pairing.route_to(other), Data::raw(partial, operands.bytes));
      plan.receive_and_combine(pairing.route_to(other), side_of(other, pairing.leaf), partial, sum,
                               operands.bytes);
      partial = sum;
    }
    copy_packed(plan, partial, operands.out, operands.bytes);
  }
  pairing.leave();
}

// Rabenseifner's: log n rounds halve what a member reduces, and as many put the parts together.
// A member moves about twice the buffer's size.
void reduce_by_halving(Plan& plan, const Team& team, Operands operands, int root) {
  struct Range {
    Data in(const std::byte* base) const { return Data::raw(base + start, bytes); }
    Count start;
    Count bytes;
  };
  Pairing pairing(plan, team, operands, root);
  const bool gets_result = root == every_member || root == team.rank;
  std::byte* const sum =
      gets_result || !pairing.stands_in() ? operands.out : plan.scratch(operands.bytes);
  pairing.enter(sum);
  if (!pairing.stands_in()) return pairing.leave();

  const Count unit = plan.reducer().unit();
  const std::byte* partial = pairing.partial;
  std::array<Range, 32> given_away{};
  Range kept{0, operands.bytes};
  int level = 0;
  for (; 1 << level < pairing.tree.leaves; ++level) {
    const int other = pairing.leaf ^ 1 << level;
    const Count half = kept.bytes / unit / 2 * unit;
    given_away[level] = {kept.start + half, kept.bytes - half};
    kept.bytes = half;
    if (other < pairing.leaf) std::swap(kept, given_away[level]);
    plan.send(pairing.route_to(other), given_away[level].in(partial));
    plan.receive_and_combine(pairing.route_to(other), side_of(other, pairing.leaf),
                             partial + kept.start, sum + kept.start, kept.bytes);
    partial = sum;
  }
  while (level-- > 0) {
    const Route other = pairing.route_to(pairing.leaf ^ 1 << level);
    const bool hands_over =
        root != every_member && ((pairing.leaf ^ pairing.tree.leaf_of(root)) & 1 << level) != 0;
    if (!hands_over) plan.receive(other, given_away[level].in(sum));
    if (hands_over || root == every_member) plan.send(other, kept.in(sum));
    plan.end_round();
    if (hands_over) return;
    kept = {std::min(kept.start, given_away[level].start), kept.bytes + given_away[level].bytes};
  }
  pairing.leave();
}

void reduce_by_nodes(Plan& plan, const Team& team, Operands operands, int root) {
  const Placement& placement = *team.placement;
  const Team neighbours = placement.neighbours(team);
  const int root_leader = placement.leaders[placement.node_of_rank[root]];
  const Count bytes = operands.bytes;
  std::byte* sum = neighbours.rank == 0 && team.rank != root ? plan.scratch(bytes) : operands.out;
  reduce_in(plan, neighbours, {operands.in, sum, bytes}, 0);
  if (neighbours.rank == 0) {
    reduce_in(plan, placement.leader_team(team), {sum, sum, bytes}, placement.node_of_rank[root]);
  }
  if (root == root_leader) return;
  if (team.rank == root_leader) plan.send(team[root], Data::raw(sum, bytes));
  if (team.rank == root) plan.receive(team[root_leader], Data::raw(operands.out, bytes));
  plan.end_round();
}

void allreduce_by_nodes(Plan& plan, const Team& team, Operands operands) {
  const Team neighbours = team.placement->neighbours(team);
  reduce_in(plan, neighbours, operands, 0);
  if (neighbours.rank == 0) {
    allreduce_in(plan, team.placement->leader_team(team),
                 {operands.out, operands.out, operands.bytes});
  }
  bcast_in(plan, neighbours, Data::raw(operands.out, operands.bytes), 0);
}

Algorithm choose_reduction(Collective collective, const Plan& plan, const Team& team, Count bytes) {
  Possible possible = team.allows(bytes);
  possible.shared &= !plan.reducer().is_user_code();
  possible.nodes = possible.nodes && (team.placement->consecutive || plan.reducer().commutative());
  return choose_algorithm(collective, team.size, bytes, possible);
}

void reduce_on_stage(Plan& plan, Stage& stage, SharedTask::Kind kind, Operands operands, int root) {
  const Count bytes = operands.bytes;
  plan.share({kind, &stage, Data::raw(operands.in, bytes), Data::raw(operands.out, bytes), bytes,
              root, &plan.reducer()});
}

// Slices save work, and cost a second beat: a context switch for everyone on a crowded machine.
bool is_worth_slicing(const Stage& stage, Count bytes) {
  if (stage.size() == 2) return bytes >= 256 << 10;
  const Count most_read_by_each = stage.crowded() ? 64 << 10 : 16 << 10;
  return bytes > Stage::small.capacity && bytes * stage.size() > most_read_by_each;
}

}  // namespace

void reduce_in(Plan& plan, const Team& team, Operands operands, int root) {
  if (team.size == 1) return copy_packed(plan, operands.in, operands.out, operands.bytes);
  switch (choose_reduction(Collective::reduce, plan, team, operands.bytes)) {
    case Algorithm::shared:
      return reduce_on_stage(plan, *team.stage_for(operands.bytes), SharedTask::Kind::reduce,
                             operands, root);
    case Algorithm::relay:
      return reduce_on_stage(plan, *team.stage_for(operands.bytes),
                             SharedTask::Kind::relayed_reduce, operands, root);
    case Algorithm::nodes:
      return reduce_by_nodes(plan, team, operands, root);
    case Algorithm::halving:
      return reduce_by_halving(plan, team, operands, root);
    default:
      if (team.rank != root) operands.out = nullptr;
      return reduce_by_tree(plan, team, operands, root);
  }
}

void allreduce_in(Plan& plan, const Team& team, Operands operands) {
  if (team.size == 1) return copy_packed(plan, operands.in, operands.out, operands.bytes);
  switch (choose_reduction(Collective::allreduce, plan, team, operands.bytes)) {
    case Algorithm::shared: {
      Stage& stage = *team.stage_for(operands.bytes);
      const auto kind = is_worth_slicing(stage, operands.bytes) ? SharedTask::Kind::sliced_allreduce
                                                                : SharedTask::Kind::allreduce;
      return reduce_on_stage(plan, stage, kind, operands, 0);
    }
    case Algorithm::relay:
      return reduce_on_stage(plan, *team.stage_for(operands.bytes),
                             SharedTask::Kind::relayed_allreduce, operands, 0);
    case Algorithm::nodes:
      return allreduce_by_nodes(plan, team, operands);
    case Algorithm::halving:
      return reduce_by_halving(plan, team, operands, every_member);
    case Algorithm::tree:
      reduce_by_tree(plan, team, operands, 0);
      return bcast_in(plan, team, Data::raw(operands.out, operands.bytes), 0);
    default:
      return allreduce_by_doubling(plan, team, operands);
  }
}

}  // namespace bulkhead
