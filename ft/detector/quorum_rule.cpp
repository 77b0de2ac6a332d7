#include "ft/detector/quorum_rule.hpp"

namespace bulkhead::detector {
namespace {

std::vector<int> weights_of_nodes(const Membership& membership,
                                  std::span<const int> machine_of_rank) {
  constexpr int one_vote = 720720;  // Each number up to 16 divides it.
  std::vector<int> weights(membership.nodes(), one_vote);
  if (machine_of_rank.empty()) return weights;
  const auto machine_of = [&](int node) { return machine_of_rank[membership.ranks_on(node)[0]]; };
  std::vector<int> nodes_on(membership.ranks());
  for (int node = 0; node < membership.nodes(); ++node) ++nodes_on[machine_of(node)];
  for (int node = 0; node < membership.nodes(); ++node) weights[node] /= nodes_on[machine_of(node)];
  return weights;
}

}  // namespace

QuorumRule::QuorumRule(const Membership& membership, Quorum quorum, std::optional<Sight> own_sight,
                       std::span<const int> machine_of_rank)
    : membership_(membership),
      quorum_(quorum),
      weights_(weights_of_nodes(membership, machine_of_rank)),
      sights_(membership.nodes(), Sight::blind) {
  if (!own_sight || quorum != Quorum::automatic) return;
  sights_.assign(sights_.size(), Sight::unknown);
  sights_[membership.own_node()] = *own_sight;
  sights_[0] = Sight::sees;
}

int QuorumRule::size() const {
  int voters = 0;
  for (int node = 0; node < membership_.nodes(); ++node) voters += membership_.is_voter(node);
  return voters;
}

int QuorumRule::lowest() const {
  int node = 0;
  while (!membership_.is_voter(node)) ++node;
  return node;
}

bool QuorumRule::witness_breaks_ties() const { return sights_[lowest()] == Sight::sees; }

int QuorumRule::tie_breaker() const {
  if (sights_[lowest()] == Sight::blind) return lowest();
  // Of two nodes, one that does not see the witness cannot win it.
  if (own_sight() == Sight::blind && size() == 2) return lowest();
  if (!witness_breaks_ties() || witnessed_size_ != size()) return undecided;
  return holder_ >= 0 && membership_.is_voter(holder_) ? holder_ : nobody;
}

void QuorumRule::on_witness(int voters, int holder) {
  witnessed_size_ = voters;
  holder_ = holder >= 0 && holder < membership_.nodes() ? holder : nobody;
}

void QuorumRule::on_sight(int node, Sight sight) {
  if (sights_[node] == Sight::unknown) sights_[node] = sight;
}

}  // namespace bulkhead::detector
