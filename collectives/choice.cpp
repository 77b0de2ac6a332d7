#include "collectives/choice.hpp"

#include <cinttypes>
#include <climits>
#include <span>

#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {
namespace {

// The first rule that fits and is applicable wins. Each list ends with one that always does.
struct ChoiceRule {
  Algorithm algorithm;
  Count most_bytes = INT64_MAX;
  int most_members = INT_MAX;
  Count least_per_member = 0;  // If set: only with `few_cores`, from so many bytes per member.
};

namespace rules {
using enum Algorithm;
constexpr Count any = INT64_MAX;

// On two ranks a tree is one message, and on three a ring or halving moves no less than a tree.
// clang-format off
constexpr ChoiceRule barrier[] = {{shared}, {nodes}, {doubling}};
constexpr ChoiceRule bcast[] = {
    {shared, Tuning::shared_small_to}, {tree, any, 2}, {shared}, {nodes},
    {tree, Tuning::bcast_tree_to}, {tree, any, 3}, {ring, any, Tuning::bcast_ring_ranks},
    {pipeline}};
constexpr ChoiceRule gather[] = {
    {direct, any, Tuning::gather_direct_ranks}, {tree, Tuning::gather_tree_to}, {direct}};
constexpr ChoiceRule allgather[] = {
    {shared}, {nodes, Tuning::allgather_short_to}, {direct, any, Tuning::allgather_direct_ranks},
    {doubling, Tuning::allgather_short_to}, {ring}};
constexpr ChoiceRule alltoall[] = {
    {shared}, {direct, any, Tuning::alltoall_direct_ranks}, {nodes, Tuning::alltoall_nodes_to},
    {doubling, Tuning::alltoall_doubling_to}, {direct}};
constexpr ChoiceRule reduce[] = {
    {shared, Tuning::shared_small_to}, {relay, any, INT_MAX, Tuning::reduce_relay_from},
    {tree, any, 2}, {shared, Tuning::reduce_shared_to}, {shared, any, Tuning::reduce_shared_ranks},
    {nodes}, {tree, Tuning::reduce_tree_to}, {tree, any, 3}, {halving}};
constexpr ChoiceRule allreduce[] = {
    {shared, Tuning::shared_small_to}, {relay, any, INT_MAX, Tuning::allreduce_relay_from},
    {shared}, {nodes}, {doubling, Tuning::allreduce_doubling_to}, {halving}};
constexpr ChoiceRule reduce_scatter[] = {
    {shared}, {direct, any, Tuning::reduce_scatter_direct_ranks},
    {tree, Tuning::reduce_scatter_tree_to}, {direct}};
// clang-format on

// Indexed by `Collective`.
constexpr std::span<const ChoiceRule> table[] = {
    barrier, bcast, gather, gather, allgather, alltoall, reduce, allreduce, reduce_scatter};
}  // namespace rules

bool is_applicable(Algorithm algorithm, Applicable applicable) {
  if (algorithm == Algorithm::shared) return applicable.shared;
  if (algorithm == Algorithm::relay) return applicable.shared && applicable.relay;
  return algorithm != Algorithm::nodes || applicable.nodes;
}

}  // namespace

Algorithm choose_algorithm(Collective collective, int size, Count bytes, Applicable applicable) {
  const auto index = static_cast<std::size_t>(collective);
  Algorithm chosen = settings().collective_algorithms[index];
  if (chosen == Algorithm::automatic || !is_applicable(chosen, applicable)) {
    const ChoiceRule* rule = rules::table[index].data();
    while (bytes > rule->most_bytes || size > rule->most_members ||
           (applicable.few_cores ? bytes : 0) < rule->least_per_member * size ||
           !is_applicable(rule->algorithm, applicable)) {
      ++rule;
    }
    chosen = rule->algorithm;
  }
  BULKHEAD_TRACE(collective, "%s of %" PRId64 " bytes on %d ranks: %s", collective_names[index],
                 bytes, size, algorithm_names[static_cast<int>(chosen)]);
  return chosen;
}

}  // namespace bulkhead
