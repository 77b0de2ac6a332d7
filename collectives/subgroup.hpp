// The processes that one algorithm runs over: a communicator's group, or a part of it. Functions
// such as `bcast_in` add instructions for a subgroup to a plan, by the algorithm that choice.hpp
// picks, and leave no round open. Their roots are members of the subgroup. All may throw.
#pragma once

#include <bit>

#include "collectives/choice.hpp"
#include "collectives/plan.hpp"
#include "collectives/shared_operation.hpp"

namespace bulkhead {

struct Placement;

struct Subgroup {
  // All of a communicator's local group, through messages alone.
  static Subgroup plain(const Communicator& comm) {
    return {comm.rank(), comm.size(), nullptr,
            comm.is_inter() ? Channel::local_collective : Channel::collective};
  }
  static Subgroup remote(const Communicator& comm) {
    return {MPI_UNDEFINED, comm.partners().size()};
  }

  Partner operator[](int member) const { return {ranks ? ranks[member] : member, channel}; }
  // The member `distance` ranks on, round the ring. `distance` is at least -size.
  int after(int member, int distance) const {
    return static_cast<int>((Count{member} + distance + size) % size);
  }
  // The buffer for a task in which a member writes this much, or null.
  CollectiveBuffer* buffer_for(Count bytes) const {
    if (!buffers) return nullptr;
    const CollectiveBuffer::Size wanted = CollectiveBuffer::size_for(bytes);
    const bool lacks_large = wanted == CollectiveBuffer::large && !(*buffers)[wanted];
    return (*buffers)[lacks_large ? CollectiveBuffer::medium : wanted].get();
  }
  Applicable allows(Count bytes) const {
    const CollectiveBuffer* buffer = placement ? nullptr : buffer_for(bytes);
    if (!buffer) return {.nodes = placement != nullptr};
    return {.shared = true,
            .relay = size > 2 && !buffer->is_small(),
            .few_cores = buffer->has_few_cores()};
  }

  int rank = 0;
  int size = 1;
  const int* ranks = nullptr;  // In the communicator; null when they are the same.
  Channel channel = Channel::collective;
  const CollectiveBuffers* buffers = nullptr;  // With a placement, those of the caller's node.
  const Placement* placement = nullptr;        // Set for several nodes, if any has several members.
};

// The caller's view of a binomial tree. Its subtree is the `members` members from itself on, round
// the ring, and its children are at each power of two of ranks below that.
struct BinomialTree {
  BinomialTree(const Subgroup& group, int root) {
    const int distance = group.after(group.rank, -root);
    const int lowest_bit = distance & -distance;
    members = distance == 0 ? group.size : std::min(lowest_bit, group.size - distance);
    parent = group.after(group.rank, -lowest_bit);
  }

  // 0 for a leaf.
  int farthest_child() const {
    return static_cast<int>(std::bit_floor(static_cast<unsigned>(members - 1)));
  }
  int members_under(int child) const { return std::min(child, members - child); }

  int members;
  int parent;
};

// How a group is spread over nodes. A node with very many members counts as several.
struct Placement {
  Placement(const Group& group, int most_on_node) : node_of_rank(group.size()) {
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
    const int on_first_node = node_count() > 1 ? leaders[1] : group.size();
    for (int rank = 0; rank < group.size(); ++rank) {
      if (rank == group.own_rank()) own_rank = static_cast<int>(own_node.size());
      if (node_of_rank[rank] == node_of_rank[group.own_rank()]) own_node.push_back(rank);
      is_regular &= node_of_rank[rank] == rank / on_first_node;
    }
    is_regular &= group.size() % on_first_node == 0;
  }

  int node_count() const { return static_cast<int>(leaders.size()); }
  // The members of the caller's node. Its leader is the first.
  Subgroup node_group(const Subgroup& whole) const {
    return {own_rank, static_cast<int>(own_node.size()), own_node.data(), whole.channel,
            whole.buffers};
  }
  // For a leader only.
  Subgroup leader_group(const Subgroup& whole) const {
    return {node_of_rank[whole.rank], node_count(), leaders.data(), whole.channel};
  }

  std::vector<int> node_of_rank;
  std::vector<int> leaders;
  std::vector<int> own_node;
  int own_rank = 0;
  bool consecutive = true;  // Each node holds one run of ranks.
  bool is_regular = true;   // And all runs have one length.
};

}  // namespace bulkhead
