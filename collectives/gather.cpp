// Gather, scatter and allgather.
#include "collectives/algorithms.hpp"
#include "collectives/binomial_tree.hpp"
#include "collectives/choice.hpp"

namespace bulkhead {
namespace {

// Equal blocks in a row, in scratch memory.
struct PackedBlocks {
  PackedBlocks(Plan& plan, int blocks, Count each)
      : base(plan.scratch(blocks * each)), each(each) {}
  Data run(int first, int blocks) const { return Data::raw(base + first * each, blocks * each); }

  std::byte* base;
  Count each;
};

// log n rounds, in which a member passes on the blocks of its whole subtree.
void gather_by_tree(Plan& plan, const Team& team, Data own, const Blocks& all, int root) {
  const BinomialTree tree(team, root);
  const PackedBlocks held(plan, tree.members, team.rank == root ? all.block_bytes() : own.bytes);
  for (int child = 1; child < tree.members; child *= 2) {
    plan.receive(team[team.after(team.rank, child)], held.run(child, tree.members_under(child)));
  }
  plan.copy(own, held.run(0, 1));
  plan.end_round();
  if (team.rank != root) {
    plan.send(team[tree.parent], held.run(0, tree.members));
    return plan.end_round();
  }
  plan.copy(held.run(0, team.size - root), all.run(root, team.size - root));
  plan.copy(held.run(team.size - root, root), all.run(0, root));
}

void scatter_by_tree(Plan& plan, const Team& team, const Blocks& all, Data own, int root) {
  const BinomialTree tree(team, root);
  const PackedBlocks held(plan, tree.members, team.rank == root ? all.block_bytes() : own.bytes);
  if (team.rank == root) {
    plan.copy(all.run(root, team.size - root), held.run(0, team.size - root));
    plan.copy(all.run(0, root), held.run(team.size - root, root));
  } else {
    plan.receive(team[tree.parent], held.run(0, tree.members));
    plan.end_round();
  }
  for (int child = tree.farthest_child(); child > 0; child /= 2) {
    plan.send(team[team.after(team.rank, child)], held.run(child, tree.members_under(child)));
  }
  plan.copy(team.rank == root ? all[root] : held.run(0, 1), own);
  plan.end_round();
}

// Bruck's: log n rounds, each of which doubles the run of blocks that a member holds.
void allgather_by_doubling(Plan& plan, const Team& team, const Blocks& all, Count total) {
  const auto bytes_of = [&](int first, int blocks) {
    if (all.is_even()) return blocks * all.block_bytes();
    Count bytes = 0;
    for (int i = first; i < first + blocks; ++i) bytes += all[team.after(team.rank, i)].bytes;
    return bytes;
  };
  std::byte* const held = plan.scratch(total);
  Count filled = all[team.rank].bytes;
  plan.copy(all[team.rank], Data::raw(held, filled));
  for (int gap = 1; gap < team.size; gap *= 2) {
    const int blocks = std::min(gap, team.size - gap);
    const Count arriving = bytes_of(gap, blocks);
    plan.send(team[team.after(team.rank, -gap)], Data::raw(held, bytes_of(0, blocks)));
    plan.receive(team[team.after(team.rank, gap)], Data::raw(held + filled, arriving));
    plan.end_round();
    filled += arriving;
  }
  const std::byte* next = held + all[team.rank].bytes;
  const auto unpack = [&](Data to) {
    plan.copy(Data::raw(std::exchange(next, next + to.bytes), to.bytes), to);
  };
  if (all.is_even()) {
    unpack(all.run(team.rank + 1, team.size - team.rank - 1));
    return unpack(all.run(0, team.rank));
  }
  for (int i = 1; i < team.size; ++i) unpack(all[team.after(team.rank, i)]);
}

// n - 1 rounds of one block, between neighbours only.
void allgather_by_ring(Plan& plan, const Team& team, const Blocks& all) {
  for (int round = 0; round < team.size - 1; ++round) {
    plan.receive(team[team.after(team.rank, -1)], all[team.after(team.rank, -round - 1)]);
    plan.send(team[team.after(team.rank, 1)], all[team.after(team.rank, -round)]);
    plan.end_round();
  }
}

// For equal blocks. They travel in the order of nodes, and are put in rank order at the end.
void allgather_by_nodes(Plan& plan, const Team& team, const Blocks& all) {
  const Placement& placement = *team.placement;
  const Team neighbours = placement.neighbours(team);
  const Count each = all.block_bytes();
  std::vector<Count> sizes(placement.node_count());
  std::vector<Count> starts(placement.node_count());
  for (const int node : placement.node_of_rank) sizes[node] += each;
  for (int node = 1; node < placement.node_count(); ++node) {
    starts[node] = starts[node - 1] + sizes[node - 1];
  }

  std::byte* const held = plan.scratch(team.size * each);
  const int own_node = placement.node_of_rank[team.rank];
  gather_in(plan, neighbours, all[team.rank], Blocks::even_bytes(held + starts[own_node], each), 0,
            true);
  if (neighbours.rank == 0) {
    const Blocks by_node = Blocks::varied_bytes(held, sizes.data(), starts.data());
    allgather_in(plan, placement.leader_team(team), by_node[own_node], by_node);
  }
  const Data everything = Data::raw(held, team.size * each);
  bcast_in(plan, neighbours, everything, 0);
  if (placement.consecutive) return plan.copy(everything, all.run(0, team.size));
  for (int rank = 0; rank < team.size; ++rank) {
    Count& start = starts[placement.node_of_rank[rank]];
    plan.copy(Data::raw(held + start, each), all[rank]);
    start += each;
  }
}

bool goes_by_tree(Collective collective, const Team& team, Data own, const Blocks& all, int root) {
  const Count each = team.rank == root ? all.block_bytes() : own.bytes;
  return choose_algorithm(collective, team.size, each) == Algorithm::tree;
}

}  // namespace

void gather_in(Plan& plan, const Team& team, Data own, const Blocks& all, int root, bool even) {
  if (even && goes_by_tree(Collective::gather, team, own, all, root)) {
    return gather_by_tree(plan, team, own, all, root);
  }
  if (team.rank == root) {
    for (int member = 0; member < team.size; ++member) {
      if (member != root) plan.receive(team[member], all[member]);
    }
    plan.copy(own, all[root]);
  } else {
    plan.send(team[root], own);
  }
  plan.end_round();
}

void scatter_in(Plan& plan, const Team& team, const Blocks& all, Data own, int root, bool even) {
  if (even && goes_by_tree(Collective::scatter, team, own, all, root)) {
    return scatter_by_tree(plan, team, all, own, root);
  }
  if (team.rank == root) {
    for (int member = 0; member < team.size; ++member) {
      if (member != root) plan.send(team[member], all[member]);
    }
    plan.copy(all[root], own);
  } else {
    plan.receive(team[root], own);
  }
  plan.end_round();
}

void allgather_in(Plan& plan, const Team& team, Data own, const Blocks& all) {
  if (team.size == 1) return plan.copy(own, all[team.rank]);
  Count total = all.is_even() ? team.size * all.block_bytes() : 0;
  for (int member = 0; !all.is_even() && member < team.size; ++member) total += all[member].bytes;
  const Count each = total / team.size;
  const Possible possible = all.is_even() ? team.allows(each) : Possible{};
  const Algorithm algorithm = choose_algorithm(Collective::allgather, team.size, each, possible);
  const bool copies_meanwhile =
      algorithm == Algorithm::shared && own.bytes == each && own.base != all[team.rank].base;
  if (!copies_meanwhile) plan.copy(own, all[team.rank]);
  switch (algorithm) {
    case Algorithm::shared:
      return plan.share({SharedTask::Kind::allgather, team.stage_for(each),
                         copies_meanwhile ? own : all[team.rank], all.run(0, team.size), each, 0,
                         nullptr, copies_meanwhile});
    case Algorithm::nodes:
      return allgather_by_nodes(plan, team, all);
    case Algorithm::doubling:
      return allgather_by_doubling(plan, team, all, total);
    case Algorithm::ring:
      return allgather_by_ring(plan, team, all);
    default:
      return exchange_directly(plan, {team, team.rank, team.rank}, nullptr, all[team.rank], all);
  }
}

}  // namespace bulkhead
