// Which sets of nodes are a quorum. Any two quorums of one voting set have a node in common, unless
// the setting is `half` or `off`: they are majorities, or halves that hold the same tie-breaker.
#pragma once

#include <optional>
#include <vector>

#include "core/config/settings.hpp"
#include "ft/detector/membership.hpp"
#include "ft/detector/protocol.hpp"

namespace bulkhead::detector {

class QuorumRule {
 public:
  static constexpr int undecided = -2;
  static constexpr int nobody = -1;

  // `own_sight` is empty if the job has no witness. Otherwise the first node made it.
  QuorumRule(const Membership& membership, Quorum quorum, std::optional<Sight> own_sight,
             std::span<const int> machine_of_rank);

  Quorum setting() const { return quorum_; }
  bool allows_two_sides() const { return quorum_ == Quorum::half || quorum_ == Quorum::off; }
  void drop_quorum() { quorum_ = Quorum::off; }
  int size() const;

  // The weight of the nodes that count, with our own, less that of those that do not.
  template <class Predicate>
  std::int64_t lead(Predicate counts) const {
    std::int64_t lead = 0;
    for (int node = 0; node < membership_.nodes(); ++node) {
      if (membership_.is_voter(node))
        lead += node == membership_.own_node() || counts(node) ? weights_[node] : -weights_[node];
    }
    return lead;
  }

  template <class Predicate>
  bool is_quorum(Predicate counts) const {
    if (quorum_ == Quorum::off) return true;
    if (const std::int64_t by = lead(counts); by != 0) return by > 0;
    const int node = tie_breaker();
    return quorum_ == Quorum::half || node == membership_.own_node() || (node >= 0 && counts(node));
  }

  // The node whose half wins a tie, `undecided` or `nobody`. It is the lowest node, unless that
  // sees the witness: then it is the first node to claim the witness for a voting set of this
  // size.
  int tie_breaker() const;
  bool witness_breaks_ties() const;
  void on_witness(int voters, int holder);

  Sight own_sight() const { return sights_[membership_.own_node()]; }
  void on_sight(int node, Sight sight);

 private:
  int lowest() const;

  const Membership& membership_;
  Quorum quorum_;
  // The nodes of a machine share its vote. The shares never change: if an evicted node's passed to
  // its neighbours, a half that had lost a tie could be a half again, and win the next.
  std::vector<int> weights_;
  std::vector<Sight> sights_;
  int witnessed_size_ = 0;
  int holder_ = undecided;
};

}  // namespace bulkhead::detector
