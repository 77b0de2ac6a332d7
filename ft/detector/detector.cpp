#include "ft/detector/detector.hpp"

#include <algorithm>
#include <utility>

namespace bulkhead::detector {
namespace {

constexpr int nodes_greeted = 8;
constexpr int beats_to_give_up_on_a_rank = 8;

bool is_about_a_rank(Fact fact) { return fact == Fact::ended || fact == Fact::hearsay; }

}  // namespace

Detector::Detector(const Config& config, Effects& effects, Nanoseconds now)
    : effects_(effects),
      membership_(config.own_rank, config.node_of_rank),
      pace_(config.timeout, now),
      gossip_(membership_),
      quorum_rule_(membership_, config.quorum, config.sight, config.machine_of_rank),
      watch_(membership_, pace_, quorum_rule_),
      last_pinged_us_(membership_.ranks()),
      gone_on_node_(membership_.nodes()),
      next_beat_(now + pace_.beat),
      last_answer_at_(now) {
  inquiries_.reserve(membership_.ranks());
  unconfirmed_.reserve(membership_.ranks());
}

void Detector::greet() {
  for (int step = 1; step <= std::min(nodes_greeted, membership_.nodes() - 1); ++step) {
    watch_.ask((membership_.own_node() + step) % membership_.nodes(), effects_);
  }
}

std::optional<int> Detector::unanswered_greeting() const {
  for (int step = 1; step <= std::min(nodes_greeted, membership_.nodes() - 1); ++step) {
    const int node = (membership_.own_node() + step) % membership_.nodes();
    if (!watch_.has_heard(node)) return membership_.ranks_on(node).front();
  }
  return std::nullopt;
}

void Detector::set_policy(Nanoseconds limit, bool recovers) {
  pace_.limit = limit;
  recovers_ = recovers;
}

std::size_t Detector::most_entries() const {
  return std::max<std::size_t>(Gossip::most_entries, std::size_t{2} * membership_.nodes());
}

void Detector::advance(Nanoseconds now) {
  pace_.lived += std::min(now - pace_.now, 4 * pace_.beat);
  pace_.now = now;
  if (now - last_answer_at_ >= pace_.timeout * 3 / 4) last_answer_at_ = last_gap_at_ = now;
}

bool Detector::is_first_on_node() const {
  const std::span<const int> ranks = membership_.ranks_on(membership_.own_node());
  return *std::ranges::find_if(ranks, [&](int rank) { return membership_.present(rank); }) ==
         membership_.own_rank();
}

bool Detector::is_other_rank(int rank) const {
  return rank >= 0 && rank < membership_.ranks() && rank != membership_.own_rank();
}

// Otherwise the others may have evicted us, finished and left. Their closed ports must not pass for
// deaths that leave us the whole job.
bool Detector::is_vouched_for() const {
  const Nanoseconds answered_at = watch_.quorum_answered_at();
  if (quorum_rule_.allows_two_sides()) return answered_at >= last_gap_at_;
  return pace_.now - answered_at < pace_.timeout / 2;
}

Nanoseconds Detector::write_lease() const {
  if (stopped_ || pace_.now < writes_from_) return 0;
  if (!unconfirmed_.empty() && pace_.now < unconfirmed_.back().writes_from) return 0;
  return watch_.quorum_answered_at() + pace_.timeout / 4;
}

// Survivors wait twice as long as a lease lasts. The rest is for a write that has begun.
Nanoseconds Detector::end_of_rivals_leases() const {
  return quorum_rule_.setting() == Quorum::off ? 0 : pace_.now + pace_.timeout / 2;
}

void Detector::renew_write_lease() {
  if (!stopped_) watch_.ask_those_unheard_since(pace_.now - pace_.timeout / 8, effects_);
}

std::optional<int> Detector::paused_for() const {
  const std::optional<int> node = watch_.paused_for();
  return node ? std::optional(membership_.ranks_on(*node).front()) : std::nullopt;
}

Nanoseconds Detector::tick(Nanoseconds now, bool has_read_all) {
  if (stopped_) return INT64_MAX;
  advance(now);
  if (has_read_all) watch_.promise(effects_);
  const bool beat = now >= next_beat_;
  if (beat) {
    ++beats_;
    next_beat_ = std::max(next_beat_ + pace_.beat, now + pace_.beat / 2);
    if (watch_.has_lost_touch()) last_gap_at_ = now;
    watch_.on_beat(effects_, last_gap_at_);
  }
  std::erase_if(inquiries_, [&](const Inquiry& inquiry) { return !pursue(inquiry, beat); });
  shun_refusing_nodes();
  carry_out_decisions();
  if (stopped_) return INT64_MAX;
  gossip_.spread(effects_, beat);
  return watch_.tell_neighbours(effects_) || !has_read_all ? now : next_beat_;
}

void Detector::carry_out_decisions() {
  using Kind = NodeWatch::Decision::Kind;
  while (!stopped_) {
    const auto decision = watch_.decide(effects_);
    if (!decision) return;
    if (decision->kind == Kind::shun || decision->kind == Kind::evict) {
      learn({decision->kind == Kind::shun ? Fact::shunned : Fact::evicted, decision->node},
            membership_.own_rank());
      continue;
    }
    // What holds for this rank holds for its node.
    for (const int rank : membership_.ranks_on(membership_.own_node())) {
      if (is_other_rank(rank) && membership_.present(rank)) {
        effects_.send(rank, {Message::Kind::dismissal});
      }
    }
    return stop(decision->kind == Kind::no_quorum  ? StopReason::no_quorum
                : decision->kind == Kind::lost_tie ? StopReason::lost_tie
                                                   : StopReason::outvoted,
                membership_.ranks_on(decision->node).front());
  }
}

void Detector::stop(StopReason reason, int rank) {
  if (finishing_ || stopped_) return;
  stopped_ = true;
  effects_.stop(reason, rank);
}

bool Detector::is_well_formed(const Message& message) const {
  return message.sight <= Sight::blind &&
         std::all_of(message.entries.begin(), message.entries.end(), [&](Entry entry) {
           return entry.fact() <= Fact::evicted &&
                  entry.subject() <
                      (is_about_a_rank(entry.fact()) ? membership_.ranks() : membership_.nodes());
         });
}

void Detector::on_message(int from, const Message& message, Nanoseconds now) {
  using Kind = Message::Kind;
  if (stopped_ || !is_other_rank(from) || !is_well_formed(message)) return;
  advance(now);
  if (!membership_.present(from)) {
    if (message.kind != Kind::dismissal && !finishing_) effects_.send(from, {Kind::dismissal});
    return;
  }
  // Nothing from a shunned node counts, except that it has won.
  if (watch_.shuns(membership_.node_of(from))) {
    if (message.kind == Kind::dismissal) stop(StopReason::dismissed, from);
    return;
  }
  quorum_rule_.on_sight(membership_.node_of(from), message.sight);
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
  if (membership_.node_of(from) == membership_.own_node()) return;
  last_answer_at_ = std::max(last_answer_at_, std::min(pong.stamp, pace_.now));
  watch_.on_pong(from, pong);
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.rank == from && pong.stamp >= inquiry.opened_at) inquiry.answered = true;
  }
}

void Detector::learn(Entry fact, int from) {
  const int subject = fact.subject();
  if (fact.fact() == Fact::silent || stopped_) return;
  if (fact.fact() == Fact::finishing) {
    if (at_work_) return stop(StopReason::left_behind, from);
  } else if (subject ==
             (is_about_a_rank(fact.fact()) ? membership_.own_rank() : membership_.own_node())) {
    return stop(StopReason::dismissed, from);
  }
  bool is_new = false;
  switch (fact.fact()) {
    case Fact::ended:
      is_new = membership_.present(subject) ||
               std::erase_if(unconfirmed_, [&](Unconfirmed dead) { return dead.rank == subject; });
      remove(subject, Verdict::ended);
      look_for_last_rank(membership_.node_of(subject));
      break;
    case Fact::hearsay:
      is_new = membership_.present(subject);
      if (is_new) unconfirmed_.push_back({subject, end_of_rivals_leases()});
      remove(subject, Verdict::hearsay);
      look_for_last_rank(membership_.node_of(subject));
      break;
    case Fact::finishing:
      is_new = !std::exchange(finishing_, true);
      quorum_rule_.drop_quorum();
      break;
    case Fact::shunned:
    case Fact::refusing:
      is_new = watch_.shun(subject, fact.fact() == Fact::refusing);
      break;
    case Fact::evicted:
      is_new = watch_.evict(subject);
      if (membership_.present_on(subject) > 0) {
        writes_from_ = std::max(writes_from_, end_of_rivals_leases());
      }
      membership_.remove_voter(subject);
      for (const int rank : membership_.ranks_on(subject)) {
        remove(rank, watch_.refuses(subject) ? Verdict::ended : Verdict::silent);
      }
      break;
    case Fact::silent:
      break;
  }
  if (is_new) gossip_.add(fact);
}

void Detector::remove(int rank, Verdict verdict) {
  if (membership_.remove(rank)) effects_.on_verdict(rank, finishing_ ? Verdict::departed : verdict);
}

// A node without ranks keeps its place in the voting set until it is evicted. Otherwise the end of
// a node that has just helped one side could hand the other a quorum too.
void Detector::look_for_last_rank(int node) {
  if (membership_.present_on(node) > 0) return;
  if (quorum_rule_.allows_two_sides()) return membership_.remove_voter(node);
  const bool is_proven = std::ranges::none_of(
      unconfirmed_, [&](Unconfirmed dead) { return membership_.node_of(dead.rank) == node; });
  watch_.shun(node, is_proven);
  if (is_proven) watch_.on_end(node);
}

void Detector::on_death(int rank) {
  if (is_other_rank(rank)) learn({Fact::ended, rank}, rank);
}

void Detector::on_hearsay(int rank, Nanoseconds now) {
  if (stopped_ || !is_other_rank(rank)) return;
  advance(now);
  learn({Fact::hearsay, rank}, rank);
}

void Detector::on_departure(int rank) {
  if (stopped_ || !is_other_rank(rank)) return;
  learn({Fact::finishing, 0}, rank);
  if (stopped_) return;
  remove(rank, Verdict::departed);
  look_for_last_rank(membership_.node_of(rank));
}

void Detector::begin_leaving() {
  at_work_ = false;
  learn({Fact::finishing, 0}, membership_.own_rank());
}

void Detector::leave() {
  if (stopped_) return;
  begin_leaving();
  gossip_.spread(effects_, false);
  // These would find our port closed before the gossip reached them.
  for (int rank = 0; rank < membership_.ranks(); ++rank) {
    const bool watches_us = last_pinged_us_[rank] != 0 && beats_ - last_pinged_us_[rank] <= 4;
    if (watches_us && membership_.present(rank)) effects_.send(rank, {Message::Kind::farewell});
  }
  stopped_ = true;
}

Detector::Inquiry& Detector::inquiry_into(int rank) {
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.rank == rank) return inquiry;
  }
  inquiries_.push_back({rank, pace_.now, pace_.lived, is_vouched_for()});
  return inquiries_.back();
}

void Detector::on_refusal(int rank, Nanoseconds now) {
  if (stopped_ || !is_other_rank(rank) || !membership_.present(rank)) return;
  advance(now);
  const int node = membership_.node_of(rank);
  if (node == membership_.own_node()) return;
  Inquiry& inquiry = inquiry_into(rank);
  if (!std::exchange(inquiry.refused, true)) watch_.expect_proof(node);
  if (watch_.answered_at(node) > inquiry.opened_at + beats_to_give_up_on_a_rank * pace_.beat) {
    inquiry.singled_out_at = std::min(inquiry.singled_out_at, now);
  }
  if (quorum_rule_.setting() == Quorum::automatic || !is_vouched_for()) return;
  inquiry.refused_in_touch = true;
  last_answer_at_ = now;
  watch_.count_as_answer(node);
}

void Detector::on_link_lost(int rank, Hangup hangup, Nanoseconds now) {
  if (stopped_ || !is_other_rank(rank) || !membership_.present(rank)) return;
  advance(now);
  Inquiry& inquiry = inquiry_into(rank);
  inquiry.link_lost = true;
  const bool is_timely = inquiry.vouched && now - inquiry.opened_at < pace_.timeout / 2;
  if (hangup == Hangup::orderly && !is_timely && !is_vouched_for()) hangup = Hangup::reset;
  inquiry.hangup = std::max(inquiry.hangup, hangup);
  effects_.send(rank, {Message::Kind::ping, now});
}

bool Detector::seems_gone(const Inquiry& inquiry) const {
  // Without a lost link, the news that it has merely finalized gets a beat in which to arrive.
  const Nanoseconds age = pace_.lived - inquiry.lived_at_opening;
  if (inquiry.refused && (inquiry.link_lost || age >= pace_.beat)) return true;
  // Refusals may be filtered or rationed.
  return inquiry.hangup != Hangup::none && !inquiry.answered &&
         age >= beats_to_give_up_on_a_rank * pace_.beat;
}

// A firewall can refuse and reset in a living rank's name, on both sides of a cut at once.
bool Detector::is_proof(const Inquiry& inquiry) const {
  if (!recovers_) return true;  // The verdict ends the job, so nobody goes on.
  if (quorum_rule_.allows_two_sides()) return inquiry.vouched || is_vouched_for();
  if (inquiry.hangup == Hangup::orderly) return true;
  // Not a reset alone: that is also what a rank does that has evicted us.
  if (quorum_rule_.setting() == Quorum::strict && inquiry.refused_in_touch) return true;
  // Its neighbours answer before and after a refusal, and will end it. The node keeps its vote.
  return watch_.answered_at(membership_.node_of(inquiry.rank)) > inquiry.singled_out_at;
}

// Short of proof a node needs a vote, but one whose ranks all seem gone need not be waited for.
void Detector::shun_refusing_nodes() {
  if (inquiries_.empty()) return;
  std::fill(gone_on_node_.begin(), gone_on_node_.end(), 0);
  for (const Inquiry& inquiry : inquiries_) {
    if (!membership_.present(inquiry.rank) || !seems_gone(inquiry)) continue;
    const int node = membership_.node_of(inquiry.rank);
    if (++gone_on_node_[node] < membership_.present_on(node) || watch_.shuns(node)) continue;
    learn({Fact::refusing, node}, membership_.own_rank());
    watch_.propose();
  }
}

// False when the inquiry is over.
bool Detector::pursue(const Inquiry& inquiry, bool beat) {
  if (stopped_ || !membership_.present(inquiry.rank)) return false;
  if (inquiry.answered && !inquiry.link_lost) return false;
  if ((seems_gone(inquiry) && is_proof(inquiry)) || (finishing_ && inquiry.answered)) {
    on_death(inquiry.rank);
    if (watch_.shuns(membership_.node_of(inquiry.rank))) watch_.propose();
    return false;
  }
  if (inquiry.answered && membership_.own_rank() > inquiry.rank) {
    stop(StopReason::broken_link, inquiry.rank);
  } else if (beat && (!inquiry.refused || beats_ % (beats_to_give_up_on_a_rank / 2) == 0)) {
    // Frames are lost for good, so one end has to go.
    const auto kind = inquiry.answered ? Message::Kind::dismissal : Message::Kind::ping;
    effects_.send(inquiry.rank, {kind, pace_.now});
  }
  return true;
}

}  // namespace bulkhead::detector
