// Barrier and broadcast.
#include "collectives/algorithms.hpp"
#include "collectives/binomial_tree.hpp"
#include "collectives/choice.hpp"

namespace bulkhead {
namespace {

// log n rounds, each with the whole buffer.
void bcast_by_tree(Plan& plan, const Team& team, Data data, int root) {
  const BinomialTree tree(team, root);
  if (team.rank != root) plan.receive(team[tree.parent], data);
  plan.end_round();
  for (int child = tree.farthest_child(); child > 0; child /= 2) {
    plan.send(team[team.after(team.rank, child)], data);
  }
  plan.end_round();
}

// The root deals out a share to each of the others, who pass the shares round a ring: n rounds,
// and nobody sends more than the buffer's size.
void bcast_by_ring(Plan& plan, const Team& team, Data data, int root) {
  const int others = team.size - 1;
  const Data packed = data.layout ? Data::raw(plan.scratch(data.bytes), data.bytes) : data;
  const Count share_bytes = (data.bytes + others - 1) / others;
  const auto member = [&](int place) { return team[team.after(root, 1 + place % others)]; };
  const auto share = [&](int place) {
    const Count start = std::min(place % others * share_bytes, data.bytes);
    return Data::raw(packed.base + start, std::min(share_bytes, data.bytes - start));
  };

  if (team.rank == root) {
    plan.copy(data, packed);
    for (int place = 0; place < others; ++place) plan.send(member(place), share(place));
    return plan.end_round();
  }
  const int own = team.after(team.rank, -root) - 1 + others;
  plan.receive(team[root], share(own));
  plan.end_round();
  for (int round = 0; round < others - 1; ++round) {
    plan.receive(member(own - 1), share(own - round - 1));
    plan.send(member(own + 1), share(own - round));
    plan.end_round();
  }
  plan.copy(packed, data);
}

void bcast_by_nodes(Plan& plan, const Team& team, Data data, int root) {
  const Placement& placement = *team.placement;
  const Team neighbours = placement.neighbours(team);
  const int root_node = placement.node_of_rank[root];
  const bool on_root_node = placement.node_of_rank[team.rank] == root_node;
  // Other nodes are farther away, so they come first unless the leader must get the data.
  const bool leader_waits = on_root_node && placement.leaders[root_node] != root;
  if (leader_waits) {
    const auto& ranks = placement.own_node;
    const auto place = std::find(ranks.begin(), ranks.end(), root) - ranks.begin();
    bcast_in(plan, neighbours, data, static_cast<int>(place));
  }
  if (neighbours.rank == 0) bcast_in(plan, placement.leader_team(team), data, root_node);
  if (!leader_waits) bcast_in(plan, neighbours, data, 0);
}

// Dissemination: log n rounds of one empty message.
void barrier_by_doubling(Plan& plan, const Team& team) {
  for (int gap = 1; gap < team.size; gap *= 2) {
    plan.send(team[team.after(team.rank, gap)], {});
    plan.receive(team[team.after(team.rank, -gap)], {});
    plan.end_round();
  }
}

// Member 0 leaves this only when all have entered it.
void report_to_first(Plan& plan, const Team& team) {
  const BinomialTree tree(team, 0);
  for (int child = 1; child < tree.members; child *= 2) plan.receive(team[team.rank + child], {});
  plan.end_round();
  if (team.rank != 0) plan.send(team[tree.parent], {});
  plan.end_round();
}

void barrier_by_nodes(Plan& plan, const Team& team) {
  const Team neighbours = team.placement->neighbours(team);
  if (neighbours.small_stage) {
    plan.share({.stage = neighbours.small_stage});
  } else {
    report_to_first(plan, neighbours);
  }
  if (neighbours.rank == 0) barrier_in(plan, team.placement->leader_team(team));
  bcast_in(plan, neighbours, {}, 0);
}

}  // namespace

void barrier_in(Plan& plan, const Team& team) {
  if (team.size == 1) return;
  switch (choose_algorithm(Collective::barrier, team.size, 0, team.allows(0))) {
    case Algorithm::shared:
      return plan.share({.stage = team.small_stage});
    case Algorithm::nodes:
      return barrier_by_nodes(plan, team);
    case Algorithm::tree:
      report_to_first(plan, team);
      return bcast_by_tree(plan, team, {}, 0);
    default:
      return barrier_by_doubling(plan, team);
  }
}

void bcast_in(Plan& plan, const Team& team, Data data, int root) {
  if (team.size == 1) return;
  switch (choose_algorithm(Collective::bcast, team.size, data.bytes, team.allows(data.bytes))) {
    case Algorithm::shared:
      return plan.share(
          {SharedTask::Kind::bcast, team.stage_for(data.bytes), {}, data, data.bytes, root});
    case Algorithm::nodes:
      return bcast_by_nodes(plan, team, data, root);
    case Algorithm::ring:
      return bcast_by_ring(plan, team, data, root);
    default:
      return bcast_by_tree(plan, team, data, root);
  }
}

}  // namespace bulkhead
