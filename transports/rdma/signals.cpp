// What the two ends of a link tell each other: receipts, withdrawals, pings and goodbyes.
#include "transports/rdma/link.hpp"

namespace bulkhead::rdma {

// One that a lost peer would never get counts as sent.
bool RdmaLink::signal(Signal signal, std::uint32_t number) {
  if (lost_ || connection_.fault()) return true;
  if (!handshake_.is_open() || connection_.in_flight(Lane::recovery) >= Tuning::rdma_in_flight) {
    return false;
  }
  const bool had_unconfirmed = has_unconfirmed_;
  const Frame frame{signal_frame, {static_cast<std::uint64_t>(signal), number}};
  if (send(Lane::recovery, frame, {}) != Sent::yes) return false;
  // Otherwise two idle ends would ping each other for ever.
  if (signal == Signal::ping || signal == Signal::pong) has_unconfirmed_ = had_unconfirmed;
  return true;
}

void RdmaLink::on_signal(Signal signal, std::uint32_t number) {
  switch (signal) {
    case Signal::receipt:
      if (number - receipt_got_ <= weight_sent_ - receipt_got_) receipt_got_ = number;
      return;
    case Signal::body_done:
      return lent_.on_done(number);
    case Signal::pong:
      awaits_pong_ = false;
      return;
    case Signal::withdrawal:
      data_inbox_.withdraw(number);
      break;
    case Signal::ping:
      heard_ping_ = number;
      break;
    case Signal::goodbye:
      heard_goodbye_ = number;
      break;
  }
  links_.schedule(*this);
}

bool RdmaLink::owes_receipt() const {
  constexpr std::uint32_t weight_per_receipt = Tuning::rdma_window_kib / 4;
  return data_inbox_.delivered_weight() - receipt_given_ >= weight_per_receipt;
}

bool RdmaLink::send_due_signals() {
  if (owes_receipt() && signal(Signal::receipt, data_inbox_.delivered_weight())) {
    receipt_given_ = data_inbox_.delivered_weight();
  }
  if (owes_ping_) owes_ping_ = !signal(Signal::ping, next_sequence_[0]);
  if (heard_ping_ && data_inbox_.has_received(*heard_ping_) && signal(Signal::pong, 0)) {
    heard_ping_.reset();
  }
  if (owes_goodbye_) owes_goodbye_ = !signal(Signal::goodbye, next_sequence_[0]);
  const bool awaits_last_messages = heard_goodbye_ && !peer_has_left();
  return lent_.send_withdrawals(*this) && !owes_receipt() && !owes_ping_ && !heard_ping_ &&
         !owes_goodbye_ && !awaits_last_messages;
}

// A device may lose a message, or hold it for ever, and say nothing. So a ping follows what was
// sent. While that is not answered, the peer is asked on the side channel whether it is listening.
void RdmaLink::end_if_stalled(const StallCheck& check) {
  if (!is_usable()) return;
  if (!awaits_pong_ || !check.heartbeats_passed) silent_checks_ = answered_checks_ = 0;
  if (!awaits_pong_) {
    const bool is_busy = !connection_.is_idle() || !lent_.empty();
    awaits_pong_ = owes_ping_ = std::exchange(has_unconfirmed_, false) || is_busy;
    if (owes_ping_) links_.schedule(*this);
    return;
  }
  // Both ends may see the stall, and only one should end the other.
  const int checks_before_asking = self().name < peer.name ? 1 : 4;
  if (++silent_checks_ <= checks_before_asking || !side_.ask_again()) return;
  if (++answered_checks_ < StallCheck::per_patience - 2) return;
  network_warning("The %s connection to rank %u on %s has stalled: nothing sent is acknowledged.",
                  links_.traits().name, peer.name.rank, host_name(peer.node));
  connection_.fail({"it has stalled"});
}

bool RdmaLink::peer_has_left() {
  return heard_goodbye_ && data_inbox_.has_received(*heard_goodbye_);
}

// The peer answers with a goodbye of its own, which shows that all we sent has arrived.
void RdmaLink::say_goodbye() {
  owes_goodbye_ = true;
  links_.schedule(*this);
}

bool RdmaLink::awaits_goodbye() const {
  const Handshake::State state = handshake_.state();
  const bool peer_knows_us =
      state >= Handshake::State::said_hello && state <= Handshake::State::open;
  return peer_knows_us && !lost_ && !connection_.fault() && !peer.reported &&
         (owes_goodbye_ || !heard_goodbye_ || connection_.has_unposted());
}

}  // namespace bulkhead::rdma
