#include "tests/network/cluster_model.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "core/config/silence.hpp"

namespace bulkhead::detector {

void ClusterModel::Process::send(int to, const Message& message) {
  if (message.entries.size() > detector->most_entries()) FAIL("a message is too long");
  ++sent;
  model.transmit(
      {Event::Kind::datagram, to, rank, message, {message.entries.begin(), message.entries.end()}});
}

void ClusterModel::Process::on_verdict(int other, Verdict verdict) {
  if (!news.insert({other, {verdict, model.now_}}).second) FAIL("two verdicts on one rank");
  if (verdict == Verdict::departed) return;
  model.check_no_rival(*this);
  model.spread_verdict(rank, other);
}

void ClusterModel::Process::stop(StopReason why, int /*other*/) {
  stopped_for = why;
  model.end(rank, Event::Kind::neighbour_ended);
  if (model.plan_.connected) model.close_connections(rank);
}

ClusterModel::ClusterModel(const Plan& plan) : dice(plan.seed), plan_(plan) {
  for (std::size_t node = 0; node < plan.ranks_per_node.size(); ++node) {
    node_of_rank_.insert(node_of_rank_.end(), plan.ranks_per_node[node], static_cast<int>(node));
  }
  std::vector<int> machines = node_of_rank_;
  for (int& machine : machines) {
    if (!plan.machine_of_node.empty()) machine = plan.machine_of_node[machine];
  }
  for (int rank = 0; rank < std::ssize(node_of_rank_); ++rank) {
    Process& process = *processes_.emplace_back(std::make_unique<Process>(*this, rank));
    process.next_tick = dice.below(timeout / 32);
    process.frozen_until = process.next_tick;
    std::optional<Sight> sight;
    if (!plan.seeing.empty())
      sight = plan.seeing.contains(node_of(rank)) ? Sight::sees : Sight::blind;
    process.detector.emplace(
        Detector::Config{rank, node_of_rank_, plan.failure_timeout, plan.quorum, sight, machines},
        process, process.next_tick);
    if (!plan.recovers) process.detector->set_policy(timeouts_in_a_pause * timeout, false);
    process.detector->set_at_work(true);
    events_.insert({process.next_tick, {Event::Kind::tick, rank}});
  }
  run_for(timeout / 8 + dice.below(timeout / 8));
}

std::vector<int> ClusterModel::running_ranks() const {
  std::vector<int> found;
  for (const auto& process : processes_) {
    if (process->running) found.push_back(process->rank);
  }
  return found;
}

std::set<int> ClusterModel::running_nodes() const {
  std::set<int> found;
  for (const int rank : running_ranks()) found.insert(node_of(rank));
  return found;
}

void ClusterModel::transmit(const Event& event) {
  if (event.kind >= Event::Kind::hangup) {
    events_.insert({now_ + 1 + dice.below(most_delay), event});
    return;
  }
  if (cuts_.contains({node_of(event.from), node_of(event.to)})) {
    if (!cuts_reject || event.kind != Event::Kind::datagram) return;
    events_.insert(
        {now_ + 1 + dice.below(most_delay), {Event::Kind::refusal, event.from, event.to}});
    return;
  }
  const bool is_local = node_of(event.from) == node_of(event.to);
  if (is_local && event.kind == Event::Kind::datagram) {
    events_.insert({now_, event});  // Loopback has delivered by the time that the send returns.
    return;
  }
  if (!is_local && dice.chance(plan_.loss_percent)) return;
  for (int copies = dice.chance(plan_.loss_percent) ? 2 : 1; copies > 0; --copies) {
    events_.insert({now_ + 1 + dice.below(most_delay), event});
  }
}

void ClusterModel::end(int rank, Event::Kind news) {
  if (!std::exchange((*this)[rank].running, false)) return;
  for (int other = 0; other < ranks(); ++other) {
    if (node_of(other) == node_of(rank)) transmit({news, other, rank});
  }
}

void ClusterModel::kill(int rank) { end(rank, Event::Kind::neighbour_ended); }

void ClusterModel::kill_connected(int rank) {
  if (!(*this)[rank].running) return;
  kill(rank);
  close_connections(rank);
}

// The kernel goes on resending for a process that has ended.
void ClusterModel::close_connections(int rank) {
  for (int other = 0; other < ranks(); ++other) {
    if (node_of(other) == node_of(rank) || !(*this)[rank].unlinked.insert(other).second) continue;
    transmit({.kind = Event::Kind::hangup,
              .to = other,
              .from = rank,
              .resent_until = now_ + 20 * timeout});
  }
}

void ClusterModel::spread_verdict(int judge, int dead) {
  const bool resets =
      node_of(judge) != node_of(dead) && (*this)[judge].unlinked.insert(dead).second;
  if (!plan_.connected) return;
  if (resets) transmit({Event::Kind::reset, dead, judge});
  const int recipient = dice.between(0, ranks() - 1);
  if (recipient == judge || (*this)[judge].unlinked.contains(recipient)) return;
  transmit({.kind = Event::Kind::hearsay, .to = recipient, .from = judge, .subject = dead});
}

bool ClusterModel::arrives_by_tcp(Event& event) {
  if (powered_off_.contains(node_of(event.from))) return false;
  if (!cuts_pass_tcp && cuts_.contains({node_of(event.from), node_of(event.to)})) {
    if (now_ < event.resent_until) events_.insert({now_ + dice.below(timeout / 4), event});
    return false;
  }
  std::set<int>& unlinked = (*this)[event.to].unlinked;
  return event.kind == Event::Kind::hearsay ? !unlinked.contains(event.from)
                                            : unlinked.insert(event.from).second;
}

// The agreement to finalize has waited for all but those that this rank takes for dead.
void ClusterModel::finalize(int rank) {
  for (const int other : running_ranks()) {
    if (!(*this)[rank].news.contains(other)) (*this)[other].detector->set_at_work(false);
  }
  witness_removed_ |= plan_.seeing.contains(node_of(rank));
  (*this)[rank].detector->leave();
  end(rank, Event::Kind::neighbour_left);
}

void ClusterModel::power_off(int node) {
  powered_off_.insert(node);
  for (int rank = 0; rank < ranks(); ++rank) {
    if (node_of(rank) == node) kill(rank);
  }
}

void ClusterModel::lose_link(int rank, int peer, Hangup hangup) {
  (*this)[rank].detector->on_link_lost(peer, hangup, now_);
}

void ClusterModel::partition(const std::vector<int>& side_of_node) {
  mend();
  for (int node = 0; node < std::ssize(side_of_node); ++node) {
    for (int other = 0; other < node; ++other) {
      if (side_of_node[node] != side_of_node[other]) cut(node, other);
    }
  }
}

void ClusterModel::run_for(Nanoseconds duration) {
  const Nanoseconds end = now_ + duration;
  while (!events_.empty() && events_.begin()->first <= end) {
    auto next = events_.extract(events_.begin());
    now_ = next.key();
    happen(std::move(next.mapped()));
  }
  now_ = end;
}

void ClusterModel::happen(Event event) {
  Process& process = (*this)[event.to];
  if (!process.running) {
    const bool answers = plan_.refusals && !powered_off_.contains(node_of(event.to));
    if (answers && event.kind == Event::Kind::datagram) {
      transmit({Event::Kind::refusal, event.from, event.to});
    }
    return;
  }
  if (now_ < process.frozen_until) {
    if (event.kind == Event::Kind::tick) process.next_tick = process.frozen_until;
    events_.insert({process.frozen_until, std::move(event)});
    return;
  }
  if (event.kind >= Event::Kind::hangup && !arrives_by_tcp(event)) return;
  switch (event.kind) {
    case Event::Kind::tick:
      if (now_ != process.next_tick) return;
      break;
    case Event::Kind::datagram:
      event.message.entries = event.entries;
      process.detector->on_message(event.from, event.message, now_);
      break;
    case Event::Kind::refusal:
      process.detector->on_refusal(event.from, now_);
      break;
    case Event::Kind::neighbour_ended:
      process.detector->on_death(event.from);
      break;
    case Event::Kind::neighbour_left:
      process.detector->on_departure(event.from);
      break;
    case Event::Kind::claim:
      settle_claim(process);
      break;
    case Event::Kind::hangup:
      process.detector->on_link_lost(event.from, Hangup::orderly, now_);
      break;
    case Event::Kind::reset:
      process.detector->on_link_lost(event.from, Hangup::reset, now_);
      break;
    case Event::Kind::hearsay:
      // Of a neighbour, the engine believes only its own kernel.
      if (node_of(event.subject) == node_of(event.to)) return;
      process.detector->on_hearsay(event.subject, now_);
      break;
  }
  tick(process);
}

bool ClusterModel::has_unread_datagram(int rank) const {
  const auto [first, end] = events_.equal_range(now_);
  return std::any_of(first, end, [&](const auto& timed) {
    return timed.second.kind == Event::Kind::datagram && timed.second.to == rank;
  });
}

// It takes effect whenever the file system gets to it, wanted or not.
void ClusterModel::settle_claim(Process& process) {
  if (now_ < witness_hangs_until) {
    events_.insert(
        {witness_hangs_until + dice.below(most_delay), {Event::Kind::claim, process.rank}});
    return;
  }
  const int voters = std::exchange(process.claiming, 0);
  const bool is_there = !witness_removed_ && plan_.seeing.contains(node_of(process.rank));
  if (is_there && voters < witness_voters_) {
    witness_voters_ = voters;
    witness_holder_ = node_of(process.rank);
  }
  process.detector->on_witness(voters,
                               is_there && voters == witness_voters_ ? witness_holder_ : -1);
}

bool ClusterModel::promises_one_side() const {
  return plan_.recovers &&
         (plan_.quorum == Quorum::automatic || (plan_.quorum == Quorum::strict && !cuts_reject));
}

// A rank has gone on without a node once it has verdicts on all of that node's ranks. This looks at
// ranks that have stopped since, too: a second side does harm however short its life.
void ClusterModel::check_no_rival(const Process& process) {
  if (!promises_one_side()) return;
  const auto nodes_kept_by = [&](const Process& judge) {
    std::set<int> kept;
    for (int rank = 0; rank < ranks(); ++rank) {
      const auto found = judge.news.find(rank);
      if (found == judge.news.end() || found->second.verdict == Verdict::departed)
        kept.insert(node_of(rank));
    }
    return kept;
  };
  const std::set<int> own = nodes_kept_by(process);
  for (const auto& [rank, news] : process.news) {
    const Process& rival = (*this)[rank];
    const std::set<int> other = nodes_kept_by(rival);
    if (std::ranges::any_of(other, [&](int node) { return own.contains(node); })) continue;
    // The limit in docs/partitions.md: a side that has ended before it could write has a successor.
    const bool is_succeeded =
        plan_.connected && !rival.running && rival.leased_at <= rival.news.at(process.rank).at;
    if (!is_succeeded) FAIL("ranks ", process.rank, " and ", rank, " have gone on as two sides");
  }
}

void ClusterModel::tick(Process& process) {
  const Nanoseconds next = process.detector->tick(now_, !has_unread_datagram(process.rank));
  if (!process.running) return;
  // Being due again at once, it may be due at the same time as before.
  if (std::exchange(process.next_tick, next) != next || next == now_) {
    events_.insert({next, {Event::Kind::tick, process.rank}});
  }
  if (process.claiming == 0 && (process.claiming = process.detector->wanted_claim()) != 0) {
    events_.insert({now_ + 1 + dice.below(most_delay), {Event::Kind::claim, process.rank}});
  }
  process.lease_until = process.detector->write_lease();
  if (!promises_one_side() || process.lease_until <= now_) return;
  process.leased_at = now_;
  for (const auto& [rank, news] : process.news) {
    const Process& replaced = (*this)[rank];
    if (replaced.running && replaced.lease_until > now_) {
      FAIL("rank ", process.rank, " may write, and so may rank ", rank, ", which it took for dead");
    }
  }
}

}  // namespace bulkhead::detector
