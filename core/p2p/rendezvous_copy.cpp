// Rendezvous with copies. The body stays with its sender until a receive has matched:
//
//   sender                               receiver
//   request_to_send {size, send}    ->
//   early_data {send, offset}...    ->   (dropped unless a receive was already posted)
//                                   <-   clear_to_send or clear_to_continue {send, receive, wanted}
//   body {receive, offset}...       ->
//
// A short synchronous message travels with its request, and the answer is `read_done`.
// A frame for a transfer that has ended is dropped, so no peer writes to a buffer after an error.
#include <algorithm>
#include <cstring>

#include "core/inject/inject.hpp"
#include "core/p2p/point_to_point.hpp"

namespace bulkhead {
namespace {

const char* answer_name(FrameKind kind) {
  if (kind == FrameKind::read_done) return "read done";
  return kind == FrameKind::clear_to_send ? "clear to send" : "clear to continue";
}

}  // namespace

Sent Send::emit_request(Link& link, BulkKey key, const gpu::SharedAllocation* allocation) {
  take_number();
  const RequestToSend request{data_.bytes, number_, key};
  const Frame frame = envelope_.frame(FrameKind::request_to_send);
  const bool is_inline = mode_ == SendMode::synchronous && key.address == 0 && !data_.on_gpu &&
                         data_.bytes <= std::min(Tuning::ssend_inline_to, link.eager_limit) &&
                         !sender_must_move_bodies();
  const Data extra = is_inline ? data_ : Data::raw(allocation, allocation ? sizeof *allocation : 0);
  std::byte bytes[sizeof request + request_extra_bytes];
  std::memcpy(bytes, &request, sizeof request);
  extra.read(0, extra.bytes, bytes + sizeof request);
  const Sent sent = link.send(Lane::data, frame, Payload::raw(bytes, sizeof request + extra.bytes));
  if (sent != Sent::yes) return sent;
  Listed<Outgoing>::unlink();
  state_ = State::awaits_answer;
  if (data_.bytes <= link.eager_limit && mode_ == SendMode::standard) {
    BULKHEAD_TRACE(flow, "no credit with rank %u", peer_->name.rank);
  }
  BULKHEAD_TRACE(rendezvous, "request to send %" PRIu64 " to rank %u: tag %d, %" PRId64 " bytes",
                 number_, peer_->name.rank, envelope_.tag, data_.bytes);
  engine().counters.count_sent(data_.bytes);
  set_exposed(key.address != 0);
  pass_point(Point::send_offered);
  if (!is_inline && !data_.on_gpu && (!exposed_ || !peer_->traffic->peer_reads))
    emit_early_data(link);
  return sent;
}

// Sends the start of the body at once, to overlap the round trip for the clear to send.
void Send::emit_early_data(Link& link) {
  const Count end = std::min(data_.bytes, link.early_data_limit);
  while (moved_ < end) {
    const Count piece = link.piece_size(data_.bytes, data_.layout == nullptr);
    const Count size = std::min(piece, data_.bytes - moved_);
    const Frame frame{FrameKind::early_data, {number_, static_cast<std::uint64_t>(moved_)}};
    if (link.send(Lane::data, frame, {data_, moved_, size}) != Sent::yes) return;
    moved_ += size;
  }
}

bool Receive::on_request(Link& from, const Envelope& envelope, const RequestToSend& request,
                         std::span<const std::byte> extra) {
  return_credit(*from.peer.traffic, 0);  // The sender may be asking because it has none.
  Receive* receive = p2p().matcher.take_posted(envelope);
  if (!receive) return p2p().matcher.keep(from.peer, envelope, request, extra);
  receive->take_request(from.peer, envelope, request, extra, true);
  return true;
}

void Receive::take_request(Peer& sender, const Envelope& envelope, const RequestToSend& request,
                           std::span<const std::byte> extra, bool before_early_data) {
  match(sender, envelope, request.size);
  if (request.has_failed()) [[unlikely]]
    return fail_with_sender(request.key.generation);
  if (!sender.link) return abort(class_for_unlinked(sender));
  remote_number_ = request.send_number;
  BULKHEAD_TRACE(rendezvous, "request to send %" PRIu64 " from rank %u is matched", remote_number_,
                 sender.name.rank);
  take_number();
  is_reading_ = false;
  if (!extra.empty() && request.key.address == 0) {
    pass_point(Point::receive_accepted);
    if (wanted_ > 0) store(0, extra.first(wanted_));
    pass_point(Point::receive_body);
    return end_read(*sender.link, true);
  }
  if (extra.empty() ? begin_read(*sender.link, request.key)
                    : begin_mapped_read(*sender.link, request.key, extra)) {
    return;
  }
  const bool takes_early_data = before_early_data && wanted_ == request.size;
  answer_ = takes_early_data ? FrameKind::clear_to_continue : FrameKind::clear_to_send;
  if (takes_early_data) sender.traffic->early_data_receiver = number_;
  send_in_order(*sender.link, *this);
}

bool Receive::emit_answer(Link& link) {
  const Frame answer{answer_, {remote_number_, number_, static_cast<std::uint64_t>(wanted_)}};
  if (link.send(Lane::data, answer, {}) != Sent::yes) return false;
  Listed<Outgoing>::unlink();
  BULKHEAD_TRACE(rendezvous, "%s %" PRIu64 " to rank %u", answer_name(answer_), remote_number_,
                 peer_->name.rank);
  if (answer_ != FrameKind::read_done) pass_point(Point::receive_accepted);
  if (moved_ == wanted_) finish();
  return true;
}

void Send::on_answer(Link& from, const Frame& frame) {
  auto* send = static_cast<Send*>(numbered(frame.words[0], from.peer, true));
  if (!send || send->state_ == State::sends_body || send->eager_ordinal_ != 0) return;
  BULKHEAD_TRACE(rendezvous, "%s %" PRIu64 " from rank %u", answer_name(frame.kind), send->number_,
                 from.peer.name.rank);
  PeerTraffic& traffic = *from.peer.traffic;
  send->Listed<Outgoing>::unlink();
  send->state_ = State::sends_body;
  send->remote_number_ = frame.words[1];
  send->wanted_ = std::clamp<Count>(static_cast<Count>(frame.words[2]), 0, send->data_.bytes);
  if (send->exposed_ && !send->gpu_) traffic.peer_reads = frame.kind == FrameKind::read_done;
  if (frame.kind == FrameKind::clear_to_send) {
    send->moved_ = 0;
  } else if (frame.kind == FrameKind::read_done || send->moved_ >= send->wanted_) {
    return send->finish();
  }
  traffic.bodies.push_back(*send);
  engine().transports.mark_busy(traffic);
}

Sent Send::emit_body(Link& link) {
  if (gpu_) [[unlikely]]
    return emit_body_from_gpu(link);
  const Count piece = link.piece_size(wanted_, data_.layout == nullptr);
  // Short turns, so that two processes that send to each other also receive in between.
  for (int turn = 0; moved_ < wanted_; ++turn) {
    if (turn == 4) return Sent::busy;
    const Count size = std::min(piece, wanted_ - moved_);
    const Frame frame{FrameKind::body, {remote_number_, static_cast<std::uint64_t>(moved_)}};
    const Sent sent = link.lend(frame, {data_, moved_, size}, *this);
    if (sent != Sent::yes) return sent;
    moved_ += size;
    note_activity();
    pass_point(Point::send_body);
  }
  finish();
  return Sent::yes;
}

Receive* Receive::expecting(Link& from, const Frame& frame, Count size) {
  auto* receive = static_cast<Receive*>(numbered(frame.words[0], from.peer, false));
  const auto offset = static_cast<Count>(frame.words[1]);
  const bool fits = receive && offset >= receive->moved_ && offset <= receive->wanted_ &&
                    size >= 0 && size <= receive->wanted_ - offset;
  return fits ? receive : nullptr;
}

void Receive::on_body(Link& from, const Frame& frame, std::span<const std::byte> piece) {
  Receive* receive = expecting(from, frame, std::ssize(piece));
  if (!receive || static_cast<Count>(frame.words[1]) != receive->moved_) return;
  BULKHEAD_CHECK(!receive->ending_ && receive->wanted_ <= receive->data_.bytes);
  const bool has_landed =
      receive->outstanding > 0 && piece.data() == receive->data_.base + receive->moved_;
  if (!has_landed) receive->store(receive->moved_, piece);
  receive->moved_ += std::ssize(piece);
  pass_point(Point::receive_body);
  // Early data can be the whole message, and come before the link had room for our answer.
  const bool has_answered = !receive->Listed<Outgoing>::linked();
  if (receive->moved_ == receive->wanted_ && has_answered) receive->finish();
}

void Receive::on_early_data(Link& from, const Frame& frame, std::span<const std::byte> piece) {
  const std::uint64_t number = from.peer.traffic->early_data_receiver;
  const auto* receive = static_cast<Receive*>(numbered(number, from.peer, false));
  if (!receive || receive->remote_number_ != frame.words[0]) return;
  on_body(from, {FrameKind::body, {number, frame.words[1]}}, piece);
}

Landing Receive::landing(Link& from, const Frame& frame, Count size) {
  Receive* receive = expecting(from, frame, size);
  if (!receive || receive->consumes_ || !receive->data_.is_plain()) return {};
  return {receive->data_.base + frame.words[1], receive};
}

}  // namespace bulkhead
