#include "collectives/team.hpp"

namespace bulkhead {

Placement::Placement(const Group& group, int most_on_node) : node_of_rank(group.size()) {
  struct Filling {
    int node = 0;
    int members = 0;
  };
  std::vector<Filling> machines(bulkhead::node_count());
  for (int rank = 0; rank < group.size(); ++rank) {
    Filling& machine = machines[group.peer(rank).node];
    if (machine.members++ % most_on_node == 0) {
      machine.node = node_count();
      leaders.push_back(rank);
    }
    node_of_rank[rank] = machine.node;
    consecutive &= machine.node == node_count() - 1;
  }
  for (int rank = 0; rank < group.size(); ++rank) {
    if (rank == group.own_rank()) own_place = static_cast<int>(own_node.size());
    if (node_of_rank[rank] == node_of_rank[group.own_rank()]) own_node.push_back(rank);
  }
}

Team Placement::neighbours(const Team& whole) const {
  return {own_place,         static_cast<int>(own_node.size()),
          own_node.data(),   whole.channel,
          whole.small_stage, whole.bulk_stage,
          whole.vast_stage};
}

Team Placement::leader_team(const Team& whole) const {
  return {node_of_rank[whole.rank], node_count(), leaders.data(), whole.channel};
}

}  // namespace bulkhead
