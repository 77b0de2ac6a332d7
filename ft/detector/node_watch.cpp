#include "ft/detector/node_watch.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "core/config/silence.hpp"

namespace bulkhead::detector {
namespace {

// A loss is known after the timeout and at most six beats, which is 19% more.
constexpr int beats_in_timeout = 32;
constexpr int beats_to_suspicion = 3;
constexpr int beats_to_try_all_ranks = 8;
constexpr Nanoseconds longest_beat = 250 * millisecond;
constexpr std::size_t most_askers = 64;

bool is_shunning(Fact fact) { return fact == Fact::shunned || fact == Fact::refusing; }

}  // namespace

Pace::Pace(Nanoseconds failure_timeout, Nanoseconds now)
    : timeout(failure_timeout == 0 ? beats_in_timeout * longest_beat : failure_timeout),
      limit(failure_timeout),
      beat(std::clamp(timeout / beats_in_timeout, millisecond, longest_beat)),
      now(now) {}

NodeWatch::NodeWatch(const Membership& membership, const Pace& pace, const QuorumRule& rule)
    : membership_(membership),
      pace_(pace),
      quorum_rule_(rule),
      nodes_(membership.nodes()),
      in_turn_(membership.own_node()) {
  entries_.reserve(2 * nodes_.size());
  askers_.reserve(most_askers);
  answer_times_.reserve(nodes_.size());
  for (Node& node : nodes_) {
    node.contact =
        membership.own_rank();    // A node's ranks spread their pings over the other node's.
    node.answered_at = pace.now;  // Nobody judges before all have started.
  }
}

bool NodeWatch::is_other_voter(int node) const {
  return node != membership_.own_node() && membership_.is_voter(node);
}

Nanoseconds NodeWatch::silence(int node) const {
  return nodes_[node].asked_at == never ? never : pace_.lived - nodes_[node].asked_at;
}

int NodeWatch::next_after(int node) const {
  do {
    node = (node + 1) % membership_.nodes();
  } while (!membership_.is_voter(node));
  return node;
}

bool NodeWatch::all_answer() const {
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (is_other_voter(node) && silence(node) >= beats_to_suspicion * pace_.beat) return false;
  }
  return true;
}

bool NodeWatch::has_lost_touch() const {
  return !quorum_rule_.is_quorum([&](int node) { return silence(node) < pace_.timeout * 3 / 4; });
}

Nanoseconds NodeWatch::quorum_answered_at() const {
  if (quorum_rule_.setting() == Quorum::off) return pace_.now;
  answer_times_.assign(1, pace_.now);
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (is_other_voter(node)) answer_times_.push_back(nodes_[node].answered_at);
  }
  // Bisects for the latest of these times since which a quorum has answered. The earliest is one.
  auto first = answer_times_.begin();
  for (auto last = answer_times_.end(); last - first > 1;) {
    const auto middle = first + (last - first - 1) / 2;
    std::nth_element(first, middle, last, std::greater());
    if (quorum_rule_.is_quorum([&](int node) { return nodes_[node].answered_at >= *middle; })) {
      last = middle + 1;
    } else {
      first = middle + 1;
    }
  }
  return *first;
}

void NodeWatch::describe_suspects() {
  entries_.clear();
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (!is_other_voter(node)) continue;
    if (nodes_[node].shunned) {
      entries_.emplace_back(nodes_[node].refusing ? Fact::refusing : Fact::shunned, node);
    } else if (pace_.limit != 0 && silence(node) >= beats_to_suspicion * pace_.beat) {
      entries_.emplace_back(Fact::silent, node);
    }
  }
}

void NodeWatch::describe_votes() {
  entries_.clear();
  for (int node = 0; node < membership_.nodes(); ++node) {
    const Node& state = nodes_[node];
    if (state.evicted) entries_.emplace_back(Fact::evicted, node);
    if (!is_other_voter(node)) continue;
    if (state.promise == Promise::made) {
      entries_.emplace_back(Fact::shunned, node);
    } else if (state.shunned || silence(node) >= pace_.timeout / 2) {
      entries_.emplace_back(Fact::silent, node);
    }
  }
}

void NodeWatch::send(int rank, Message::Kind kind, std::int64_t stamp, Outbox& out) const {
  out.send(rank, {kind, stamp, entries_, quorum_rule_.own_sight()});
}

void NodeWatch::ping(int node, Outbox& out) {
  Node& state = nodes_[node];
  if (!is_other_voter(node) || state.shunned) return;
  const std::span<const int> ranks = membership_.ranks_on(node);
  // The contact may be dead or in a debugger, while others on its node are well.
  const bool search = silence(node) > pace_.beat;
  if (state.asked_at == never) state.asked_at = pace_.lived;
  std::size_t wanted = search ? ranks.size() / beats_to_try_all_ranks + 1 : 1;
  for (std::size_t tried = 0; tried < ranks.size() && wanted > 0; ++tried) {
    const bool stay = !search && tried == 0;
    if (!stay) ++state.contact;
    const int rank = ranks[state.contact % ranks.size()];
    if (!membership_.present(rank)) continue;
    send(rank, Message::Kind::ping, pace_.now, out);
    --wanted;
  }
}

void NodeWatch::ask(int node, Outbox& out) {
  entries_.clear();
  if (nodes_[node].asked_at == never) ping(node, out);  // Otherwise each beat does.
}

void NodeWatch::ask_those_unheard_since(Nanoseconds time, Outbox& out) {
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (nodes_[node].answered_at < time) ask(node, out);
  }
}

void NodeWatch::call_the_roll(Outbox& out) {
  describe_suspects();
  for (int node = 0; node < membership_.nodes(); ++node) ping(node, out);
  suspects_at_roll_call_ = entries_.size();
  roll_called_at_ = pace_.lived;
  vote_due_ = false;
}

// If they have evicted us they will say so, which spares us the rest of the pause.
void NodeWatch::ask_the_shunned(Outbox& out) {
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (!is_other_voter(node) || !nodes_[node].shunned || nodes_[node].ended) continue;
    const std::span<const int> ranks = membership_.ranks_on(node);
    out.send(ranks[++nodes_[node].contact % ranks.size()], {Message::Kind::ping, pace_.now});
  }
}

void NodeWatch::on_beat(Outbox& out, Nanoseconds wanted_since) {
  describe_suspects();
  const int next = next_after(membership_.own_node());
  bool roll_call = pace_.limit != 0 && silence(next) >= beats_to_suspicion * pace_.beat &&
                   (entries_.size() > suspects_at_roll_call_ ||
                    pace_.lived - roll_called_at_ >= pace_.timeout / 4);
  suspects_at_roll_call_ = std::min(suspects_at_roll_call_, entries_.size());
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (!is_other_voter(node)) continue;
    if (!is_lost(node) && pace_.limit != 0 && silence(node) >= pace_.limit) {
      nodes_[node].overdue = true;
      change_motion();
    }
    // Whoever shunned it first usually sees the eviction through, and at once.
    roll_call |= nodes_[node].overdue || (nodes_[node].shunned && silence(node) > 2 * pace_.beat);
  }
  if (paused_for_) ask_the_shunned(out);
  if (roll_call) return call_the_roll(out);
  in_turn_ = next_after(in_turn_);
  for (int node = 0; node < membership_.nodes(); ++node) {
    const bool owes_answer =
        nodes_[node].asked_at != never || nodes_[node].answered_at < wanted_since;
    if (node == next || node == in_turn_ || owes_answer) ping(node, out);
  }
}

void NodeWatch::on_ping(int from, const Message& ping, Outbox& out) {
  entries_.clear();
  if (!ping.entries.empty()) describe_votes();
  bool asks_for_promise = false;
  for (const Entry entry : ping.entries) {
    if (entry.fact() != Fact::silent && !is_shunning(entry.fact())) continue;
    const int node = entry.subject();
    if (is_other_voter(node)) {
      if (nodes_[node].asked_at == never) nodes_[node].asked_at = pace_.lived;
      asks_for_promise |= is_shunning(entry.fact()) && nodes_[node].promise != Promise::made;
    } else if (node != membership_.own_node() && !nodes_[node].evicted &&
               entries_.size() < entries_.capacity()) {
      entries_.emplace_back(Fact::shunned, node);  // All its ranks have ended.
    }
  }
  promise_wanted_ |= asks_for_promise;
  if (asks_for_promise && askers_.size() < most_askers) askers_.push_back({from, ping.stamp});
  send(from, Message::Kind::pong, ping.stamp, out);
}

bool NodeWatch::owes_promise() const {
  for (int node = 0; node < membership_.nodes(); ++node) {
    const Node& state = nodes_[node];
    if (is_other_voter(node) && state.shunned && state.promise != Promise::made) return true;
  }
  return false;
}

bool NodeWatch::tell_neighbours(Outbox& out) {
  if (!std::exchange(promise_wanted_, false)) return false;
  entries_.clear();
  for (int node = 0; node < membership_.nodes(); ++node) {
    Node& state = nodes_[node];
    if (!state.shunned || state.promise != Promise::none) continue;
    state.promise = Promise::neighbours_told;
    entries_.emplace_back(state.refusing ? Fact::refusing : Fact::shunned, node);
  }
  for (const int rank : membership_.ranks_on(membership_.own_node())) {
    if (entries_.empty() || rank == membership_.own_rank() || !membership_.present(rank)) continue;
    send(rank, Message::Kind::news, 0, out);
  }
  promise_due_ = true;
  return true;
}

void NodeWatch::promise(Outbox& out) {
  if (!std::exchange(promise_due_, false)) return;
  for (Node& node : nodes_) {
    if (node.promise == Promise::neighbours_told) node.promise = Promise::made;
  }
  describe_votes();
  for (const auto [rank, stamp] : askers_) {
    if (!shuns(membership_.node_of(rank))) send(rank, Message::Kind::pong, stamp, out);
  }
  askers_.clear();
}

// Links come back one by one. The first nodes to meet again must not vote out the rest for a
// silence that all of them shared.
void NodeWatch::forgive_outage() {
  if (quorum_rule_.is_quorum([&](int node) { return silence(node) < pace_.timeout / 4; })) return;
  for (Node& node : nodes_) {
    if (node.asked_at != never) {
      node.forgiven += pace_.lived - std::exchange(node.asked_at, pace_.lived);
    }
    node.overdue = false;
  }
  change_motion();
}

void NodeWatch::on_pong(int from, const Message& pong) {
  const int sender = membership_.node_of(from);
  if (silence(sender) >= pace_.timeout / 4) forgive_outage();
  Node& state = nodes_[sender];
  const std::span<const int> ranks = membership_.ranks_on(sender);
  state.contact = std::lower_bound(ranks.begin(), ranks.end(), from) - ranks.begin();
  state.asked_at = never;
  state.forgiven = 0;
  state.heard = true;
  state.answered_at = std::max(state.answered_at, std::min(pong.stamp, pace_.now));
  if (state.overdue) {
    state.overdue = false;
    change_motion();
  }
  if (!any_lost_) return;

  int not_found_silent = 0;
  int not_shunned = 0;
  for (int node = 0; node < membership_.nodes(); ++node) {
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
  state.commits |= not_shunned <= 0;  // An older answer may overtake a promise.
}

void NodeWatch::change_motion() {
  any_lost_ = true;
  for (Node& node : nodes_) node.concurs = node.commits = false;
}

bool NodeWatch::shun(int node, bool refusing) {
  Node& state = nodes_[node];
  state.refusing |= refusing;
  if (state.shunned || !is_other_voter(node)) return false;
  state.shunned = true;
  if (!state.overdue) {
    state.asked_at = pace_.lived;
    expect_proof(node);  // The news of an end can outrun its proof.
  }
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

template <class Predicate>
bool NodeWatch::wins_vote(Predicate agrees) {
  const auto counts = [&](int node) { return !is_lost(node) && agrees(nodes_[node]); };
  if (quorum_rule_.is_quorum(counts)) return true;
  // While the votes of a majority are still coming in, there is no tie to break.
  const bool is_tie = quorum_rule_.lead(counts) == 0 &&
                      quorum_rule_.lead([&](int node) { return !is_lost(node); }) == 0;
  needs_witness_ |= is_tie && quorum_rule_.witness_breaks_ties() &&
                    quorum_rule_.own_sight() == Sight::sees &&
                    quorum_rule_.tie_breaker() == QuorumRule::undecided;
  return false;
}

template <class Predicate>
bool NodeWatch::holds_for_all_living(Predicate holds) const {
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (is_other_voter(node) && !nodes_[node].ended && !holds(node)) return false;
  }
  return true;
}

std::optional<NodeWatch::Decision> NodeWatch::decide(Outbox& out) {
  needs_witness_ = false;
  if (!any_lost_) return std::nullopt;
  std::optional<int> to_shun;
  std::optional<int> to_evict;
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (is_other_voter(node) && is_lost(node)) (nodes_[node].shunned ? to_evict : to_shun) = node;
  }
  if (!to_shun && !to_evict) {
    any_lost_ = vote_due_ = false;
    paused_for_.reset();
    return std::nullopt;
  }
  // A node that has ended may have helped another side first, so it counts for no side.
  const auto commits = [&](int node) { return !is_lost(node) && nodes_[node].commits; };
  if (to_evict && (holds_for_all_living(commits) ||
                   wins_vote([](const Node& voter) { return voter.commits; }))) {
    if (!owes_promise()) return Decision{Decision::Kind::evict, *to_evict};
    promise_wanted_ = true;
  }
  if (to_shun && wins_vote([](const Node& voter) { return voter.concurs; })) {
    vote_due_ = true;
    return Decision{Decision::Kind::shun, *to_shun};
  }
  if (vote_due_) call_the_roll(out);
  return decide_to_stop();
}

std::optional<NodeWatch::Decision> NodeWatch::decide_to_stop() {
  const auto is_missing = [&](int node) {
    const Nanoseconds since = nodes_[node].proof_expected_from;
    const bool emptying = since != never && pace_.lived - since < pace_.timeout;
    return is_other_voter(node) && is_lost(node) && (nodes_[node].ended || !emptying);
  };
  const auto answers = [&](int node) { return !is_missing(node); };
  const auto may_return = [&](int node) { return answers(node) || !nodes_[node].shunned; };
  const int tie_breaker = quorum_rule_.tie_breaker();
  const bool has_quorum = holds_for_all_living(answers) || quorum_rule_.is_quorum(answers);
  // A witness that is gone, or spent on a smaller voting set, shows that others have gone on.
  const bool witness_is_gone = tie_breaker == QuorumRule::nobody && quorum_rule_.lead(answers) == 0;
  const bool may_get_quorum =
      !witness_is_gone &&
      (holds_for_all_living(may_return) || quorum_rule_.is_quorum(may_return) ||
       (quorum_rule_.lead(may_return) == 0 && tie_breaker == QuorumRule::undecided));
  // The lowest node may be as lonely as we are, unless it is half of the voting set by itself.
  const bool other_half_goes_on = !has_quorum && tie_breaker >= 0 &&
                                  quorum_rule_.lead(answers) == 0 &&
                                  (quorum_rule_.witness_breaks_ties() || quorum_rule_.size() == 2);
  if (other_half_goes_on) return Decision{Decision::Kind::lost_tie, tie_breaker};

  if (!has_quorum) inquorate_at_ = pace_.lived;
  paused_for_.reset();
  for (int node = 0; node < membership_.nodes(); ++node) {
    if (!is_missing(node) || nodes_[node].ended) continue;
    if (has_quorum) {
      // Of two nodes that cannot hear each other, the higher gives way first.
      const Nanoseconds grace = (node < membership_.own_node() ? 2 : 5) * pace_.timeout;
      const Nanoseconds overdue_for = silence(node) - std::max(pace_.limit, pace_.timeout);
      if (std::min(overdue_for, pace_.lived - inquorate_at_) < grace) continue;
      return Decision{Decision::Kind::outvoted, node};
    }
    const Nanoseconds whole_silence = silence(node) + nodes_[node].forgiven;
    if (!may_get_quorum || whole_silence / timeouts_in_a_pause >= pace_.timeout) {
      return Decision{Decision::Kind::no_quorum, node};
    }
    // A witness that answers promptly makes no pause.
    if (silence(node) >= pace_.timeout + pace_.timeout / 4) paused_for_ = node;
  }
  return std::nullopt;
}

}  // namespace bulkhead::detector
