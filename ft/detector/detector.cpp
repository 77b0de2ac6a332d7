#include "ft/detector/detector.hpp"

#include <algorithm>
#include <utility>

namespace bulkhead::detector {

Detector::Detector(const Config& config, Effects& effects, Nanoseconds now)
    : effects_(effects),
      roster_(config.own_rank, config.node_of_rank),
      pace_(config.timeout),
      gossip_(roster_),
      watch_(roster_, pace_, config.quorum),
      last_pinged_us_(roster_.ranks()),
      next_beat_(now + pace_.beat),
      vouched_at_(now) {
  pace_.now = now;
  inquiries_.reserve(roster_.ranks());
}

std::size_t Detector::most_entries() const {
  return std::max<std::size_t>(Gossip::most_entries, std::size_t{2} * roster_.nodes());
}

void Detector::advance(Nanoseconds now) {
  pace_.lived += std::min(now - pace_.now, 4 * pace_.beat);
  pace_.now = now;
  // After a long gap the others may have evicted us, finished and left. Their closed ports must not
  // pass for deaths that leave us the whole job, so they do not count until a quorum has answered.
  if (pace_.timeout != 0 && now - vouched_at_ >= pace_.timeout * 3 / 4) {
    vouched_at_ = now;
    watch_.begin_recount();
  }
}

bool Detector::is_other_rank(int rank) const {
  return rank >= 0 && rank < roster_.ranks() && rank != roster_.own_rank();
}

bool Detector::is_vouched_for() const { return finishing_ || watch_.is_recounted(); }

Nanoseconds Detector::tick(Nanoseconds now) {
  if (stopped_) return INT64_MAX;
  advance(now);
  const bool beat = now >= next_beat_;
  if (beat) {
    ++beats_;
    next_beat_ = std::max(next_beat_ + pace_.beat, now + pace_.beat / 2);
    watch_.on_beat(effects_);
  }
  std::erase_if(inquiries_, [&](const Inquiry& inquiry) { return !pursue(inquiry, beat); });
  carry_out_decisions();
  if (!stopped_) gossip_.spread(effects_, beat);
  return next_beat_;
}

void Detector::carry_out_decisions() {
  using Kind = NodeWatch::Decision::Kind;
  while (!stopped_) {
    const auto decision = watch_.decide(effects_);
    if (!decision) return;
    if (decision->kind == Kind::shun || decision->kind == Kind::evict) {
      learn({decision->kind == Kind::shun ? Fact::shunned : Fact::evicted, decision->node},
            roster_.own_rank());
      continue;
    }
    // What holds for this rank holds for its node.
    for (const int rank : roster_.ranks_on(roster_.own_node())) {
      if (is_other_rank(rank) && roster_.present(rank)) {
        effects_.send(rank, {Message::Kind::dismissal});
      }
    }
    stop(decision->kind == Kind::no_quorum ? StopReason::no_quorum : StopReason::outvoted,
         roster_.ranks_on(decision->node).front());
  }
}

void Detector::stop(StopReason reason, int rank) {
  if (finishing_ || stopped_) return;
  stopped_ = true;
  effects_.stop(reason, rank);
}

bool Detector::is_well_formed(const Message& message) const {
  return std::all_of(message.entries.begin(), message.entries.end(), [&](Entry entry) {
    return entry.fact() <= Fact::evicted &&
           entry.subject() < (entry.fact() == Fact::ended ? roster_.ranks() : roster_.nodes());
  });
}

void Detector::on_message(int from, const Message& message, Nanoseconds now) {
  using Kind = Message::Kind;
  if (stopped_ || !is_other_rank(from) || !is_well_formed(message)) return;
  advance(now);
  if (!roster_.present(from)) {
    if (message.kind != Kind::dismissal && !finishing_) effects_.send(from, {Kind::dismissal});
    return;
  }
  if (watch_.shuns(roster_.node_of(from))) return;
  for (const Entry entry : message.entries) learn(entry, from);
  if (stopped_) return;
  switch (message.kind) {
    case Kind::ping:
      last_pinged_us_[from] = beats_;
      if (finishing_) {
        const Entry finishing(Fact::finishing, 0);
        return effects_.send(from, {Kind::pong, message.stamp, {&finishing, 1}});
      }
      return watch_.on_ping(from, message, effects_);
    case Kind::pong:
      return on_pong(from, message);
    case Kind::news:
      return effects_.send(from, {Kind::receipt, message.stamp});
    case Kind::receipt:
      return gossip_.on_receipt(from, message.stamp);
    case Kind::dismissal:
      return stop(StopReason::dismissed, from);
    case Kind::farewell:
      return on_departure(from);
  }
}

void Detector::on_pong(int from, const Message& pong) {
  if (roster_.node_of(from) == roster_.own_node()) return;
  vouched_at_ = std::max(vouched_at_, std::min(pong.stamp, pace_.now));
  watch_.on_pong(from, pong);
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.rank == from && pong.stamp >= inquiry.opened_at) inquiry.answered = true;
  }
}

void Detector::learn(Entry fact, int from) {
  const int subject = fact.subject();
  if (fact.fact() == Fact::silent || stopped_) return;
  if (fact.fact() != Fact::finishing &&
      subject == (fact.fact() == Fact::ended ? roster_.own_rank() : roster_.own_node())) {
    return stop(StopReason::dismissed, from);
  }
  bool is_new = false;
  switch (fact.fact()) {
    case Fact::ended:
      is_new = roster_.present(subject);
      remove(subject, Verdict::ended);
      break;
    case Fact::finishing:
      is_new = !std::exchange(finishing_, true);
      watch_.drop_quorum();
      break;
    case Fact::shunned:
      is_new = watch_.shun(subject);
      break;
    case Fact::evicted:
      is_new = watch_.evict(subject);
      for (const int rank : roster_.ranks_on(subject)) remove(rank, Verdict::silent);
      break;
    case Fact::silent:
      break;
  }
  if (is_new) gossip_.add(fact);
}

void Detector::remove(int rank, Verdict verdict) {
  if (roster_.remove(rank)) effects_.on_verdict(rank, finishing_ ? Verdict::departed : verdict);
}

void Detector::on_death(int rank) {
  if (is_other_rank(rank)) learn({Fact::ended, rank}, rank);
}

void Detector::on_departure(int rank) {
  if (stopped_ || !is_other_rank(rank)) return;
  begin_leaving();
  remove(rank, Verdict::departed);
}

void Detector::begin_leaving() { learn({Fact::finishing, 0}, roster_.own_rank()); }

void Detector::leave() {
  if (stopped_) return;
  begin_leaving();
  gossip_.spread(effects_, false);
  // These would find our port closed before the gossip reached them.
  for (int rank = 0; rank < roster_.ranks(); ++rank) {
    const bool watches_us = last_pinged_us_[rank] != 0 && beats_ - last_pinged_us_[rank] <= 4;
    if (watches_us && roster_.present(rank)) effects_.send(rank, {Message::Kind::farewell});
  }
  stopped_ = true;
}

Detector::Inquiry& Detector::inquiry_into(int rank) {
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.rank == rank) return inquiry;
  }
  inquiries_.push_back({rank, pace_.now, pace_.lived});
  return inquiries_.back();
}

void Detector::on_refusal(int rank, Nanoseconds now) {
  if (stopped_ || !is_other_rank(rank) || !roster_.present(rank)) return;
  advance(now);
  if (roster_.node_of(rank) == roster_.own_node() || !is_vouched_for()) return;
  vouched_at_ = now;
  watch_.on_refusal(roster_.node_of(rank));
  inquiry_into(rank).refused = true;
}

void Detector::on_link_lost(int rank, bool closed, Nanoseconds now) {
  if (stopped_ || !is_other_rank(rank) || !roster_.present(rank)) return;
  advance(now);
  Inquiry& inquiry = inquiry_into(rank);
  inquiry.link_lost = true;
  inquiry.closed |= closed;
  effects_.send(rank, {Message::Kind::ping, now});
}

// False when the inquiry is over.
bool Detector::pursue(const Inquiry& inquiry, bool beat) {
  if (stopped_ || !roster_.present(inquiry.rank)) return false;
  if (inquiry.answered && !inquiry.link_lost) return false;
  // Without a lost link, the news that it has merely finalized gets a beat in which to arrive.
  const Nanoseconds age = pace_.lived - inquiry.lived_at_opening;
  const bool confirmed = inquiry.refused && (inquiry.link_lost || age >= pace_.beat);
  // Refusals may be filtered or rationed.
  const bool unanswered =
      inquiry.closed && !inquiry.answered && age >= 8 * pace_.beat && is_vouched_for();
  if (confirmed || unanswered || (finishing_ && inquiry.answered)) {
    on_death(inquiry.rank);
    return false;
  }
  if (inquiry.answered && roster_.own_rank() > inquiry.rank) {
    stop(StopReason::broken_link, inquiry.rank);
  } else if (beat && !inquiry.refused) {
    // Frames are lost for good, so one end has to go.
    const auto kind = inquiry.answered ? Message::Kind::dismissal : Message::Kind::ping;
    effects_.send(inquiry.rank, {kind, pace_.now});
  }
  return true;
}

}  // namespace bulkhead::detector
