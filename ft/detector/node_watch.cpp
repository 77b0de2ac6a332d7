#include "ft/detector/node_watch.hpp"

#include <algorithm>
#include <utility>

namespace bulkhead::detector {
namespace {

// A loss is known after the timeout and at most six beats, which is 19% more.
constexpr int beats_in_timeout = 32;
constexpr int beats_to_suspicion = 3;
constexpr int beats_to_try_all_ranks = 8;

}  // namespace

Pace::Pace(Nanoseconds timeout)
    : timeout(timeout),
      beat(timeout == 0 ? 250 * millisecond
                        : std::clamp(timeout / beats_in_timeout, millisecond, 250 * millisecond)) {}

NodeWatch::NodeWatch(const Roster& roster, const Pace& pace, Quorum quorum)
    : roster_(roster),
      pace_(pace),
      quorum_(quorum),
      nodes_(roster.nodes()),
      in_turn_(roster.own_node()) {
  entries_.reserve(2 * nodes_.size());
  // A node's ranks spread their pings over the other node's.
  for (Node& node : nodes_) node.contact = roster.own_rank();
}

bool NodeWatch::is_other_voter(int node) const {
  return node != roster_.own_node() && roster_.in_electorate(node);
}

Nanoseconds NodeWatch::silence(int node) const {
  return nodes_[node].asked_at == never ? never : pace_.lived - nodes_[node].asked_at;
}

int NodeWatch::next_after(int node) const {
  do {
    node = (node + 1) % roster_.nodes();
  } while (!roster_.in_electorate(node));
  return node;
}

template <class Predicate>
bool NodeWatch::is_quorum(Predicate counts) const {
  int lead = 0;
  std::optional<bool> has_lowest;
  for (int node = 0; node < roster_.nodes(); ++node) {
    if (!roster_.in_electorate(node)) continue;
    const bool counted = node == roster_.own_node() || counts(node);
    lead += counted ? 1 : -1;
    if (!has_lowest) has_lowest = counted;
  }
  if (quorum_ == Quorum::off || lead > 0) return true;
  return lead == 0 && (quorum_ == Quorum::half || has_lowest.value_or(true));
}

void NodeWatch::describe(Nanoseconds least_silence) {
  entries_.clear();
  if (pace_.timeout == 0) return;
  for (int node = 0; node < roster_.nodes(); ++node) {
    if (!is_other_voter(node)) continue;
    if (nodes_[node].shunned) {
      entries_.emplace_back(Fact::shunned, node);
    } else if (silence(node) >= least_silence) {
      entries_.emplace_back(Fact::silent, node);
    }
  }
}

void NodeWatch::ping(int node, Outbox& out) {
  Node& state = nodes_[node];
  if (!is_other_voter(node) || state.shunned) return;
  const std::span<const int> ranks = roster_.ranks_on(node);
  // The contact may be dead or in a debugger, while others on its node are well.
  const bool search = silence(node) > pace_.beat;
  if (state.asked_at == never) state.asked_at = pace_.lived;
  std::size_t wanted = search ? ranks.size() / beats_to_try_all_ranks + 1 : 1;
  for (std::size_t tried = 0; tried < ranks.size() && wanted > 0; ++tried) {
    const bool stay = !search && tried == 0;
    if (!stay) ++state.contact;
    const int rank = ranks[state.contact % ranks.size()];
    if (!roster_.present(rank)) continue;
    out.send(rank, {Message::Kind::ping, pace_.now, entries_});
    --wanted;
  }
}

void NodeWatch::call_the_roll(Outbox& out) {
  describe(beats_to_suspicion * pace_.beat);
  for (int node = 0; node < roster_.nodes(); ++node) ping(node, out);
  suspects_at_roll_call_ = entries_.size();
  roll_called_at_ = pace_.lived;
  vote_due_ = false;
}

void NodeWatch::on_beat(Outbox& out) {
  describe(beats_to_suspicion * pace_.beat);
  const int next = next_after(roster_.own_node());
  bool roll_call = pace_.timeout != 0 && silence(next) >= beats_to_suspicion * pace_.beat &&
                   (entries_.size() > suspects_at_roll_call_ ||
                    pace_.lived - roll_called_at_ >= pace_.timeout / 4);
  suspects_at_roll_call_ = std::min(suspects_at_roll_call_, entries_.size());
  for (int node = 0; node < roster_.nodes() && pace_.timeout != 0; ++node) {
    if (!is_other_voter(node)) continue;
    if (!is_lost(node) && silence(node) >= pace_.timeout) {
      nodes_[node].overdue = true;
      change_motion();
    }
    // Whoever shunned it first usually sees the eviction through, and at once.
    roll_call |= nodes_[node].overdue || (nodes_[node].shunned && silence(node) > 2 * pace_.beat);
  }
  if (roll_call) return call_the_roll(out);
  in_turn_ = next_after(in_turn_);
  for (int node = 0; node < roster_.nodes(); ++node) {
    const bool owes_answer =
        nodes_[node].asked_at != never || (!is_recounted() && !nodes_[node].recounted);
    if (node == next || node == in_turn_ || owes_answer) ping(node, out);
  }
}

void NodeWatch::begin_recount() {
  recount_began_ = pace_.now;
  for (Node& node : nodes_) node.recounted = false;
  end_recount_if_quorate();
}

void NodeWatch::end_recount_if_quorate() {
  if (is_quorum([&](int node) { return nodes_[node].recounted; })) recount_began_ = never;
}

void NodeWatch::on_ping(int from, const Message& ping, Outbox& out) {
  entries_.clear();
  if (!ping.entries.empty()) {
    describe(pace_.timeout / 4);
    for (int node = 0; node < roster_.nodes(); ++node) {
      if (nodes_[node].evicted) entries_.emplace_back(Fact::evicted, node);
    }
  }
  for (const Entry entry : ping.entries) {
    if (entry.fact() != Fact::silent && entry.fact() != Fact::shunned) continue;
    const int node = entry.subject();
    if (is_other_voter(node)) {
      if (nodes_[node].asked_at == never) nodes_[node].asked_at = pace_.lived;
    } else if (node != roster_.own_node() && !nodes_[node].evicted &&
               entries_.size() < entries_.capacity()) {
      entries_.emplace_back(Fact::shunned, node);  // All its ranks have ended.
    }
  }
  out.send(from, {Message::Kind::pong, ping.stamp, entries_});
}

void NodeWatch::on_pong(int from, const Message& pong) {
  const int sender = roster_.node_of(from);
  Node& state = nodes_[sender];
  const std::span<const int> ranks = roster_.ranks_on(sender);
  state.contact = std::lower_bound(ranks.begin(), ranks.end(), from) - ranks.begin();
  state.asked_at = never;
  if (!is_recounted() && pong.stamp >= recount_began_) {
    state.recounted = true;
    end_recount_if_quorate();
  }
  if (state.overdue) {
    state.overdue = false;
    change_motion();
  }
  if (!any_lost_) return;

  int not_found_silent = 0;
  int not_shunned = 0;
  for (int node = 0; node < roster_.nodes(); ++node) {
    not_found_silent += is_other_voter(node) && is_lost(node);
    not_shunned += is_other_voter(node) && nodes_[node].shunned;
  }
  for (const Entry entry : pong.entries) {
    if (entry.fact() != Fact::silent && entry.fact() != Fact::shunned) continue;
    if (!is_other_voter(entry.subject())) continue;
    not_found_silent -= is_lost(entry.subject());
    not_shunned -= entry.fact() == Fact::shunned && nodes_[entry.subject()].shunned;
  }
  state.concurs = not_found_silent <= 0;
  state.commits = not_shunned <= 0;
}

void NodeWatch::change_motion() {
  any_lost_ = true;
  for (Node& node : nodes_) node.concurs = node.commits = false;
}

bool NodeWatch::shun(int node) {
  Node& state = nodes_[node];
  if (state.shunned || !is_other_voter(node)) return false;
  state.shunned = true;
  if (!state.overdue) state.asked_at = pace_.lived;
  any_lost_ = true;
  for (Node& voter : nodes_) {
    voter.commits = false;
    voter.concurs &= state.overdue;
  }
  return true;
}

bool NodeWatch::evict(int node) {
  nodes_[node].shunned = true;
  return !std::exchange(nodes_[node].evicted, true);
}

std::optional<NodeWatch::Decision> NodeWatch::decide(Outbox& out) {
  if (!any_lost_) return std::nullopt;
  std::optional<int> to_shun;
  std::optional<int> to_evict;
  for (int node = 0; node < roster_.nodes(); ++node) {
    if (is_other_voter(node) && is_lost(node)) (nodes_[node].shunned ? to_evict : to_shun) = node;
  }
  if (!to_shun && !to_evict) {
    any_lost_ = vote_due_ = false;
    return std::nullopt;
  }
  if (to_evict && is_quorum([&](int node) { return !is_lost(node) && nodes_[node].commits; })) {
    return Decision{Decision::Kind::evict, *to_evict};
  }
  if (to_shun && is_quorum([&](int node) { return !is_lost(node) && nodes_[node].concurs; })) {
    vote_due_ = true;
    return Decision{Decision::Kind::shun, *to_shun};
  }
  if (vote_due_) call_the_roll(out);
  return decide_to_stop();
}

std::optional<NodeWatch::Decision> NodeWatch::decide_to_stop() const {
  const auto is_missing = [&](int node) {
    const Nanoseconds refused_at = nodes_[node].refused_at;
    const bool emptying = refused_at != never && pace_.lived - refused_at < pace_.timeout;
    return is_other_voter(node) && is_lost(node) && !emptying;
  };
  const bool has_quorum = is_quorum([&](int node) { return !is_missing(node); });
  for (int node = 0; node < roster_.nodes(); ++node) {
    if (!is_missing(node)) continue;
    if (!has_quorum) return Decision{Decision::Kind::no_quorum, node};
    // Of two nodes that cannot hear each other, the higher gives way first.
    if (silence(node) >= (node < roster_.own_node() ? 3 : 6) * pace_.timeout) {
      return Decision{Decision::Kind::outvoted, node};
    }
  }
  return std::nullopt;
}

}  // namespace bulkhead::detector
