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

// A member's place in a binary tree over 1 to `count`, numbered from left to right. Only even
// numbers have children. 0 stands for nobody.
struct InOrderTree {
  InOrderTree(int own, int count) {
    for (int at = top(count); at != own; ++depth) {
      parent = at;
      at = own < at ? left_of(at) : right_of(at, count);
    }
    children = {left_of(own), right_of(own, count)};
  }

  static int top(int count) { return static_cast<int>(std::bit_floor(unsigned(count))); }
  static int left_of(int at) { return at % 2 ? 0 : at - (at & -at) / 2; }
  static int right_of(int at, int count) {
    const int step = std::min((at & -at) / 2, top(count - at));
    return step == 0 ? 0 : at + step;
  }

  int parent = 0;
  int depth = 0;
  std::array<int, 2> children;
};

// Each half of the buffer flows down a binary tree of its own, in segments. The second tree is the
// first moved on by one member, so a member has children in one tree only, and sends no more than
// the buffer's size (Sanders, Speck and Träff). A segment is sent and received in the same round.
void bcast_by_pipeline(Plan& plan, const Subgroup& group, Data data, int root) {
  const int others = group.size - 1;
  const int height = static_cast<int>(std::bit_width(unsigned(others)));
  // More segments fill the pipeline sooner, but each costs a latency: the best is a square root.
  const int segments =
      1 << std::bit_width(std::uint64_t(height * data.bytes / Tuning::bcast_latency_bytes)) / 2;
  const Data packed = data.is_plain() ? data : Data::raw(plan.scratch(data.bytes), data.bytes);
  const Count segment_bytes = (data.bytes + 2 * Count{segments} - 1) / (2 * Count{segments});
  const auto segment = [&](int tree, int index) {
    const Count start = std::min((2 * index + tree) * segment_bytes, data.bytes);
    return Data::raw(packed.base + start, std::min(segment_bytes, data.bytes - start));
  };
  const auto member = [&](int tree, int place) {
    return group[group.after(root, place == 0 ? 0 : (place - 1 - tree + others) % others + 1)];
  };

  if (group.rank == root) {
    plan.copy(data, packed);
    for (int index = 0; index < segments; ++index) {
      for (const int tree : {0, 1}) {
        plan.send(member(tree, InOrderTree::top(others)), segment(tree, index));
      }
      plan.end_round();
    }
    return;
  }
  const int own = group.after(group.rank, -root);
  const InOrderTree trees[] = {{own, others}, {own % others + 1, others}};
  for (int round = 0; round < segments + height; ++round) {
    for (const int tree : {0, 1}) {
      const int arriving = round - trees[tree].depth;
      if (arriving >= 0 && arriving < segments) {
        plan.receive(member(tree, trees[tree].parent), segment(tree, arriving));
      }
      if (arriving < 1 || arriving > segments) continue;
      for (const int child : trees[tree].children) {
        if (child != 0) plan.send(member(tree, child), segment(tree, arriving - 1));
      }
    }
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
    case Algorithm::pipeline:
      return bcast_by_pipeline(plan, group, data, root);
    case Algorithm::ring:
      return bcast_by_ring(plan, group, data, root);
    default:
      return bcast_by_tree(plan, group, data, root);
  }
}

}  // namespace bulkhead
