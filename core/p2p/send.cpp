#include "core/p2p/send.hpp"

#include "core/engine/wait.hpp"

namespace bulkhead {

Status send(const Data& data, const Address& to, SendMode mode) {
  if (mode == SendMode::standard && try_send(data, to)) return {};
  Send transfer;
  transfer.post(data, to, mode);
  wait_until([&] { return !transfer.in_flight(); }, {transfer.awaited(), &to.comm, to.tag},
             [&] { return transfer.needed(); });
  return transfer.query();
}

void Send::post(const Data& data, const Address& to, SendMode mode, bool may_hold) {
  state_ = State::unsent;
  eager_ordinal_ = 0;
  if (!open(data, to, to.comm.rank())) return;
  mode_ = mode;
  may_hold_ = may_hold;
  Link* link = link_to(*peer_);
  if (!link) return abort(class_for_unlinked(*peer_));
  send_in_order(*link, *this);
}

bool Send::emit(Link& link) {
  // Each of these may complete, and so destroy, the send when it gives `yes`.
  const Sent sent = state_ == State::unsent       ? emit_first_frame(link)
                    : state_ == State::sends_body ? emit_body(link)
                                                  : emit_cancel(link);
  // Once the receiver knows of the message, giving up would leave it waiting.
  if (sent == Sent::no_memory && (state_ == State::unsent || has_succeeded_)) {
    abort(MPI_ERR_NO_MEM);
    return true;
  }
  return sent == Sent::yes;
}

Sent Send::emit_first_frame(Link& link) {
  if (data_.on_gpu) [[unlikely]]
    return emit_first_frame_from_gpu(link);
  switch (protocol_for(data_, mode_, link, *peer_->traffic)) {
    case Protocol::eager:
      return emit_eagerly(link, data_);
    case Protocol::rendezvous_read:
      return emit_request(link, link.bulk->expose(data_.base));
    case Protocol::rendezvous_copy:
      break;
  }
  return emit_request(link, {});
}

}  // namespace bulkhead
