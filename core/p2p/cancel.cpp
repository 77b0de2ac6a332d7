// Cancelling. A send whose message has left asks the receiver to drop it, and `cancel_reply` says
// whether it was still unmatched.
#include "core/p2p/point_to_point.hpp"

namespace bulkhead {

Status Receive::cancel() {
  if (!Listed<PostedRole>::linked()) return {};
  completion.cancelled = true;
  BULKHEAD_TRACE(cancel, "a receive with tag %d is cancelled", envelope_.tag);
  abort(MPI_SUCCESS);
  return {};
}

Status Send::cancel() {
  if (state_ == State::sent_eagerly && peer_->link && !comm().revoked()) {
    begin();
    comm().transfers.push_back(*this);
    has_succeeded_ = true;
    ending_ = false;
    outcome_ = MPI_SUCCESS;
    number_ = 0;
    take_number();
    state_ = State::awaits_answer;
  }
  if (!in_flight() || ending_) return {};
  if (state_ == State::unsent) {
    completion.cancelled = true;
    finish();
  } else if (state_ == State::awaits_answer && peer_->link) {
    state_ = State::cancel_unsent;
    send_in_order(*peer_->link, *this);
  }
  return {};
}

Sent Send::emit_cancel(Link& link) {
  const CancelRequest request{eager_ordinal_, number_};
  const Sent sent = link.send(Lane::data, envelope_.frame(FrameKind::cancel),
                              Payload::raw(&request, sizeof request));
  if (sent != Sent::yes) return sent;
  Listed<Outgoing>::unlink();
  state_ = State::cancel_sent;
  BULKHEAD_TRACE(cancel, "asked rank %u to drop send %" PRIu64, peer_->name.rank, number_);
  return sent;
}

// If a receive has answered the request to send, the sender hears that first and ignores this
// reply. If a matched probe holds the request, or a receive is reading the body, that answer is
// still to come, and there must be no reply before it.
bool Receive::on_cancel(Link& from, const Envelope& envelope, const CancelRequest& request) {
  Matcher& matcher = p2p().matcher;
  const bool is_rendezvous = request.eager_ordinal == 0;
  if (is_rendezvous && (matcher.is_reserved(from.peer, request.send_number) ||
                        is_reading(from, request.send_number))) {
    return true;
  }
  UnexpectedMessage* message = matcher.find_cancelled(from.peer, envelope, request);
  auto* reply = new (std::nothrow)
      QueuedFrame({FrameKind::cancel_reply, {request.send_number, message || is_rendezvous}});
  if (!reply) return false;
  BULKHEAD_TRACE(cancel, "send %" PRIu64 " from rank %u is %s", request.send_number,
                 from.peer.name.rank, message ? "dropped" : "no longer unexpected");
  if (message) matcher.discard(*message);
  send_in_order(from, *reply);
  return true;
}

void Send::on_cancel_reply(Link& from, const Frame& frame) {
  auto* send = static_cast<Send*>(numbered(frame.words[0], from.peer, true));
  if (!send || send->state_ != State::cancel_sent) return;
  send->completion.cancelled = frame.words[1] != 0;
  BULKHEAD_TRACE(cancel, "send %" PRIu64 " to rank %u is %s", send->number_, from.peer.name.rank,
                 send->completion.cancelled ? "cancelled" : "received");
  send->finish();
}

}  // namespace bulkhead
