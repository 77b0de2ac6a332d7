// Barrier and broadcast.
#include "collectives/broadcast.hpp"

namespace bulkhead {
namespace {

// log n rounds, each with the whole buffer.
void bcast_by_tree(Plan& plan, const Subgroup& group, Data data, int root) {
  const BinomialTree tree(group, root);
  if (group.rank != root) plan.receive(group[tree.parent], data);
  plan.end_round();
  for (int child = tree.farthest_child(); child > 0; child /= 2) {
    plan.send(group[group.after(group.rank, child)], data);
  }
  plan.end_round();
}

// The root scatters the buffer over the others, who pass the blocks round a ring: n rounds,
// and nobody sends more than the buffer's size.
void bcast_by_ring(Plan& plan, const Subgroup& group, Data data, int root) {
  const int others = group.size - 1;
  const Data packed = data.is_plain() ? data : Data::raw(plan.scratch(data.bytes), data.bytes);
  const Count block_bytes = (data.bytes + others - 1) / others;
  const auto member = [&](int index) { return group[group.after(root, 1 + index % others)]; };
  const auto block = [&](int index) {
    const Count start = std::min(index % others * block_bytes, data.bytes);
    return Data::raw(packed.base + start, std::min(block_bytes, data.bytes - start));
  };

  if (group.rank == root) {
    plan.copy(data, packed);
    for (int index = 0; index < others; ++index) plan.send(member(index), block(index));
    return plan.end_round();
  }
  const int own = group.after(group.rank, -root) - 1 + others;
  plan.receive(group[root], block(own));
  plan.end_round();
  for (int round = 0; round < others - 1; ++round) {
    plan.receive(member(own - 1), block(own - round - 1));
    plan.send(member(own + 1), block(own - round));
    plan.end_round();
  }
  plan.copy(packed, data);
}

void bcast_by_nodes(Plan& plan, const Subgroup& group, Data data, int root) {
  const Placement& placement = *group.placement;
  const Subgroup node_group = placement.node_group(group);
  const int root_node = placement.node_of_rank[root];
  const bool on_root_node = placement.node_of_rank[group.rank] == root_node;
  // Other nodes are farther away, so they come first unless the leader must get the data.
  const bool leader_waits = on_root_node && placement.leaders[root_node] != root;
  if (leader_waits) {
    const auto& ranks = placement.own_node;
    const auto local_root = std::find(ranks.begin(), ranks.end(), root) - ranks.begin();
    bcast_in(plan, node_group, data, static_cast<int>(local_root));
  }
  if (node_group.rank == 0) bcast_in(plan, placement.leader_group(group), data, root_node);
  if (!leader_waits) bcast_in(plan, node_group, data, 0);
}

// Dissemination: log n rounds of one empty message.
void barrier_by_doubling(Plan& plan, const Subgroup& group) {
  for (int gap = 1; gap < group.size; gap *= 2) {
    plan.send(group[group.after(group.rank, gap)], {});
    plan.receive(group[group.after(group.rank, -gap)], {});
    plan.end_round();
  }
}

// Member 0 leaves this only when all have entered it.
void report_to_first(Plan& plan, const Subgroup& group) {
  const BinomialTree tree(group, 0);
  for (int child = 1; child < tree.members; child *= 2) plan.receive(group[group.rank + child], {});
  plan.end_round();
  if (group.rank != 0) plan.send(group[tree.parent], {});
  plan.end_round();
}

void barrier_by_nodes(Plan& plan, const Subgroup& group) {
  const Subgroup node_group = group.placement->node_group(group);
  node_group.buffer_for(0) ? barrier_in(plan, node_group) : report_to_first(plan, node_group);
  if (node_group.rank == 0) barrier_in(plan, group.placement->leader_group(group));
  bcast_in(plan, node_group, {}, 0);
}

}  // namespace

void barrier_in(Plan& plan, const Subgroup& group) {
  if (group.size == 1) return;
  switch (choose_algorithm(Collective::barrier, group.size, 0, group.allows(0))) {
    case Algorithm::shared:
      return plan.share({Collective::barrier, group.buffer_for(0)});
    case Algorithm::nodes:
      return barrier_by_nodes(plan, group);
    case Algorithm::tree:
      report_to_first(plan, group);
      return bcast_by_tree(plan, group, {}, 0);
    default:
      return barrier_by_doubling(plan, group);
  }
}

void bcast_in(Plan& plan, const Subgroup& group, Data data, int root) {
  if (group.size == 1) return;
  switch (choose_algorithm(Collective::bcast, group.size, data.bytes, group.allows(data.bytes))) {
    case Algorithm::shared:
      return plan.share(
          {Collective::bcast, group.buffer_for(data.bytes), data, data, data.bytes, root});
    case Algorithm::nodes:
      return bcast_by_nodes(plan, group, data, root);
    case Algorithm::ring:
      return bcast_by_ring(plan, group, data, root);
    default:
      return bcast_by_tree(plan, group, data, root);
  }
}

}  // namespace bulkhead
