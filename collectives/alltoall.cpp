#include <algorithm>

#include "collectives/gather.hpp"

namespace bulkhead {
namespace {

// Bruck's: log n rounds of half of the blocks. A block that is to go d members on moves in the
// rounds of d's bits.
void alltoall_by_doubling(Plan& plan, const Subgroup& group, const Blocks& in, const Blocks& out) {
  const int size = group.size;
  const Count each = out.block_bytes();
  const Blocks held = Blocks::even_bytes(plan.scratch(size * each), each);
  const Blocks leaving = Blocks::even_bytes(plan.scratch(size / 2 * each), each);
  const Blocks arriving = Blocks::even_bytes(plan.scratch(size / 2 * each), each);
  plan.copy(in.run(group.rank, size - group.rank), held.run(0, size - group.rank));
  plan.copy(in.run(0, group.rank), held.run(size - group.rank, group.rank));
  for (int gap = 1; gap < size; gap *= 2) {
    const auto for_each_moving_run = [&](auto visit) {
      int moved = 0;
      for (int first = gap; first < size; first += 2 * gap) {
        const int blocks = std::min(gap, size - first);
        visit(held.run(first, blocks), moved, blocks);
        moved += blocks;
      }
      return moved;
    };
    const int moving = for_each_moving_run(
        [&](Data kept, int at, int blocks) { plan.copy(kept, leaving.run(at, blocks)); });
    plan.send(group[group.after(group.rank, gap)], leaving.run(0, moving));
    plan.receive(group[group.after(group.rank, -gap)], arriving.run(0, moving));
    plan.end_round();
    for_each_moving_run(
        [&](Data kept, int at, int blocks) { plan.copy(arriving.run(at, blocks), kept); });
  }
  for (int distance = 0; distance < size; ++distance) {
    plan.copy(held.run(distance, 1), out[group.after(group.rank, -distance)]);
  }
}

// For a regular placement. The members of a node first sort their blocks by the receiver's place
// on its node. Those with the same place on each node then swap a node's worth of blocks at a time.
void alltoall_by_nodes(Plan& plan, const Subgroup& group, const Blocks& in, const Blocks& out) {
  const Subgroup node_group = group.placement->node_group(group);
  Subgroup across = group.placement->leader_group(group);
  std::vector<int> same_place = group.placement->leaders;
  for (int& rank : same_place) rank += node_group.rank;
  across.ranks = same_place.data();

  const Count each = out.block_bytes();
  std::byte* const leaving = plan.scratch(group.size * each);
  std::byte* const arriving = plan.scratch(group.size * each);
  const auto transpose_and_swap = [&](const Blocks& from, const Subgroup& among) {
    const int rows = group.size / among.size;
    for (int block = 0; block < group.size; ++block) {
      const Count place = Count{block % among.size} * rows + block / among.size;
      plan.copy(from[block], Data::raw(leaving + place * each, each));
    }
    const Blocks sorted = Blocks::even_bytes(leaving, rows * each);
    alltoall_in(plan, among, &sorted, sorted.moved_to(arriving));
  };
  transpose_and_swap(in, node_group);
  transpose_and_swap(Blocks::even_bytes(arriving, each), across);
  plan.copy(Data::raw(arriving, group.size * each), out.run(0, group.size));
}

// n rounds, in which pairs swap a block. It needs room for one block only.
void alltoall_in_place(Plan& plan, const Subgroup& group, const Blocks& blocks) {
  Count largest = 0;
  for (int member = 0; member < group.size; ++member) {
    largest = std::max(largest, blocks[member].bytes);
  }
  std::byte* const spare = plan.scratch(largest);
  for (int round = 0; round < group.size; ++round) {
    const int partner = group.after(round, -group.rank);
    const Data block = blocks[partner];
    if (partner == group.rank || block.bytes == 0) continue;
    plan.copy(block, Data::raw(spare, block.bytes));
    plan.receive(group[partner], block);
    plan.send(group[partner], Data::raw(spare, block.bytes));
    plan.end_round();
  }
}

}  // namespace

void exchange_directly(Plan& plan, const Subgroup& partners, const Blocks* in, Data same_for_all,
                       const Blocks& out) {
  // Within a group, what a member sends in a round is received in that round. Between two groups
  // there is no such symmetry, so all goes in one.
  const bool is_remote = partners.rank == MPI_UNDEFINED;
  const int window = is_remote ? partners.size : Tuning::alltoall_round_ranks;
  // Members start at different ranks, so that they do not all turn to one partner.
  const int start = is_remote ? plan.comm().rank() % partners.size : partners.rank;
  for (int first = 0; first < partners.size; first += window) {
    const int end = std::min(first + window, partners.size);
    for (int distance = first; distance < end; ++distance) {
      const int to = partners.after(start, distance);
      const Data block = in ? (*in)[to] : same_for_all;
      if (to != partners.rank && block.bytes > 0) plan.send(partners[to], block);
    }
    for (int distance = first; distance < end; ++distance) {
      const int from = partners.after(start, -distance);
      const Data block = out[from];
      if (from != partners.rank && block.bytes > 0) plan.receive(partners[from], block);
    }
    plan.end_round();
  }
}

void alltoall_in(Plan& plan, const Subgroup& group, const Blocks* in, const Blocks& out) {
  const Blocks& source = in ? *in : out;
  Algorithm algorithm = Algorithm::direct;
  const Count each = out.is_even() ? out.block_bytes() : 0;
  if (out.is_even() && group.size > 1) {
    Applicable applicable = group.allows(group.size * each);
    applicable.nodes = applicable.nodes && group.placement->is_regular;
    algorithm = choose_algorithm(Collective::alltoall, group.size, each, applicable);
  }
  if (algorithm == Algorithm::nodes) return alltoall_by_nodes(plan, group, source, out);
  if (algorithm == Algorithm::doubling) return alltoall_by_doubling(plan, group, source, out);
  if (algorithm == Algorithm::shared) {
    return plan.share({Collective::alltoall, group.buffer_for(group.size * each),
                       source.run(0, group.size), out.run(0, group.size), each, 0, nullptr,
                       in != nullptr});
  }
  plan.copy(source[group.rank], out[group.rank]);
  if (!in) return alltoall_in_place(plan, group, out);
  exchange_directly(plan, group, in, {}, out);
}

}  // namespace bulkhead
