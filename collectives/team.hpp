#pragma once

#include "collectives/choice.hpp"
#include "collectives/plan.hpp"
#include "collectives/stage.hpp"

namespace bulkhead {

struct Placement;

// The processes that one algorithm runs over: a communicator's group, or a part of it.
struct Team {
  // All of a communicator's local group, through messages alone.
  static Team plain(const Communicator& comm) {
    return {comm.rank(), comm.size(), nullptr,
            comm.is_inter() ? Channel::local_collective : Channel::collective};
  }

  Route operator[](int member) const { return {ranks ? ranks[member] : member, channel}; }
  // The member `distance` places on, round the ring. `distance` is at least -size.
  int after(int member, int distance) const {
    return static_cast<int>((Count{member} + distance + size) % size);
  }
  // The stage for a task in which a member writes this much, or null.
  Stage* stage_for(Count bytes) const {
    if (bytes <= Stage::small.capacity) return small_stage;
    return bytes > Stage::most_bulk_bytes && vast_stage ? vast_stage : bulk_stage;
  }
  Possible allows(Count bytes) const {
    const Stage* stage = placement ? nullptr : stage_for(bytes);
    if (!stage) return {.nodes = placement != nullptr};
    return {.shared = true,
            .relay = size > 2 && !stage->is_small(),
            .few_cores = stage->has_few_cores()};
  }

  int rank = 0;
  int size = 1;
  const int* ranks = nullptr;  // In the communicator; null when they are the same.
  Channel channel = Channel::collective;
  Stage* small_stage = nullptr;  // With a placement, the stages are the caller's node's.
  Stage* bulk_stage = nullptr;
  Stage* vast_stage = nullptr;
  const Placement* placement = nullptr;  // Set when the team has nodes worth knowing about.
};

// How a group is spread over nodes. A node with very many members counts as several.
struct Placement {
  Placement(const Group& group, int most_on_node);

  int node_count() const { return static_cast<int>(leaders.size()); }
  // The members of the caller's node. Its leader is the first.
  Team neighbours(const Team& whole) const;
  // For a leader only.
  Team leader_team(const Team& whole) const;

  std::vector<int> node_of_rank;
  std::vector<int> leaders;
  std::vector<int> own_node;
  int own_place = 0;
  bool consecutive = true;  // Each node holds one run of ranks.
};

}  // namespace bulkhead
