#include "tests/network/cluster_model.hpp"

#include <doctest/doctest.h>

namespace bulkhead::detector {

void ClusterModel::Process::send(int to, const Message& message) {
  if (message.entries.size() > detector->most_entries()) FAIL("a message is too long");
  ++sent;
  model.transmit(
      {Event::Kind::datagram, to, rank, message, {message.entries.begin(), message.entries.end()}});
}

void ClusterModel::Process::on_verdict(int other, Verdict verdict) {
  if (!news.insert({other, {verdict, model.now_}}).second) FAIL("two verdicts on one rank");
}

void ClusterModel::Process::stop(StopReason why, int /*other*/) {
  stopped_for = why;
  model.kill(rank);
}

ClusterModel::ClusterModel(const Plan& plan) : dice(plan.seed), plan_(plan) {
  for (std::size_t node = 0; node < plan.ranks_per_node.size(); ++node) {
    node_of_rank_.insert(node_of_rank_.end(), plan.ranks_per_node[node], static_cast<int>(node));
  }
  for (int rank = 0; rank < std::ssize(node_of_rank_); ++rank) {
    Process& process = *processes_.emplace_back(std::make_unique<Process>(*this, rank));
    process.next_tick = dice.below(timeout / 32);
    process.frozen_until = process.next_tick;
    process.detector.emplace(
        Detector::Config{rank, node_of_rank_, plan.failure_timeout, plan.quorum}, process,
        process.next_tick);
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
  if (cuts_.contains({node_of(event.from), node_of(event.to)})) return;
  if (node_of(event.from) != node_of(event.to) && dice.chance(plan_.loss_percent)) return;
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

void ClusterModel::finalize(int rank) {
  (*this)[rank].detector->leave();
  end(rank, Event::Kind::neighbour_left);
}

void ClusterModel::power_off(int node) {
  powered_off_.insert(node);
  for (int rank = 0; rank < ranks(); ++rank) {
    if (node_of(rank) == node) kill(rank);
  }
}

void ClusterModel::lose_link(int rank, int peer, bool closed) {
  (*this)[rank].detector->on_link_lost(peer, closed, now_);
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
  }
  tick(process);
}

void ClusterModel::tick(Process& process) {
  const Nanoseconds next = process.detector->tick(now_);
  if (process.running && std::exchange(process.next_tick, next) != next) {
    events_.insert({next, {Event::Kind::tick, process.rank}});
  }
}

}  // namespace bulkhead::detector
