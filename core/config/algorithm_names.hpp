// The collectives and algorithms that BULKHEAD_COLLECTIVE_ALGORITHMS can name.
#pragma once

#include <array>
#include <cstdint>

namespace bulkhead {

enum class Collective : std::uint8_t {
  barrier,
  bcast,
  gather,
  scatter,
  allgather,
  alltoall,
  reduce,
  allreduce,
  reduce_scatter,
};
inline constexpr auto collective_names =
    std::to_array({"barrier", "bcast", "gather", "scatter", "allgather", "alltoall", "reduce",
                   "allreduce", "reduce_scatter"});

enum class Algorithm : std::uint8_t {
  automatic,
  shared,
  nodes,
  tree,
  doubling,
  halving,
  ring,
  direct,
  relay,
  pipeline,
};
inline constexpr auto algorithm_names =
    std::to_array({"auto", "shared", "nodes", "tree", "doubling", "halving", "ring", "direct",
                   "relay", "pipeline"});

constexpr bool has_algorithm(Collective collective, Algorithm algorithm) {
  using enum Collective;
  const auto one_of = [collective](auto... listed) { return ((collective == listed) || ...); };
  switch (algorithm) {
    case Algorithm::automatic:
      return true;
    case Algorithm::shared:
      return !one_of(gather, scatter);
    case Algorithm::nodes:
      return one_of(barrier, bcast, allgather, alltoall, reduce, allreduce);
    case Algorithm::tree:
      return !one_of(allgather, alltoall);
    case Algorithm::doubling:
      return one_of(barrier, allgather, alltoall, allreduce);
    case Algorithm::halving:
    case Algorithm::relay:
      return one_of(reduce, allreduce);
    case Algorithm::ring:
      return one_of(bcast, allgather);
    case Algorithm::pipeline:
      return one_of(bcast);
    case Algorithm::direct:
      return one_of(gather, scatter, allgather, alltoall, reduce_scatter);
  }
  return false;
}

}  // namespace bulkhead
