#include "collectives/algorithms.hpp"
#include "collectives/choice.hpp"
#include "collectives/reduction_tree.hpp"

namespace bulkhead {
namespace {

// One round of n - 1 blocks. Then each member combines what it got, in the order of the tree.
void reduce_scatter_directly(Plan& plan, const Team& team, const Blocks& in, std::byte* out) {
  const Count bytes = in[team.rank].bytes;
  std::byte* const held = plan.scratch(team.size * bytes);
  exchange_directly(plan, {team, team.rank, team.rank}, &in, {}, Blocks::even_bytes(held, bytes));
  if (bytes == 0) return;

  const auto operand = [&](int member) { return held + member * bytes; };
  const auto fold = [&](int left, int right) {
    plan.combine(operand(left), operand(right), operand(left), bytes);
  };
  plan.copy(in[team.rank], Data::raw(operand(team.rank), bytes));
  const ReductionTree tree(team.size);
  for (int pair = 0; pair < tree.pairs; ++pair) fold(2 * pair, 2 * pair + 1);
  for (int width = 1; width < tree.leaves / 2; width *= 2) {
    for (int leaf = 0; leaf < tree.leaves; leaf += 2 * width) {
      fold(tree.first_rank(leaf), tree.first_rank(leaf + width));
    }
  }
  plan.combine(operand(0), operand(tree.first_rank(tree.leaves / 2)), out, bytes);
}

void reduce_scatter_by_tree(Plan& plan, const Team& team, const Blocks& in, Operands operands) {
  std::byte* const sum = team.rank == 0 ? plan.scratch(operands.bytes) : nullptr;
  // Without nodes, whose order of combining differs from that of the other algorithms here.
  reduce_in(plan, {team.rank, team.size, team.ranks, team.channel},
            {operands.in, sum, operands.bytes}, 0);
  scatter_in(plan, team, in.moved_to(sum), Data::raw(operands.out, in[team.rank].bytes), 0,
             in.is_even());
}

}  // namespace

void reduce_scatter_in(Plan& plan, const Team& team, const Blocks& in, Operands operands) {
  if (team.size == 1) return reduce_in(plan, team, operands, 0);
  const Count each = operands.bytes / team.size;
  const bool can_share =
      in.is_even() && team.allows(operands.bytes).shared && !plan.reducer().is_user_code();
  switch (choose_algorithm(Collective::reduce_scatter, team.size, each, {.shared = can_share})) {
    case Algorithm::shared:
      return plan.share({SharedTask::Kind::reduce_scatter, team.stage_for(operands.bytes),
                         in.run(0, team.size), Data::raw(operands.out, each), each, 0,
                         &plan.reducer()});
    case Algorithm::tree:
      return reduce_scatter_by_tree(plan, team, in, operands);
    default:
      return reduce_scatter_directly(plan, team, in, operands.out);
  }
}

}  // namespace bulkhead
