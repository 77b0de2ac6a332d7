// Sending from a GPU's memory. A neighbour may map the buffer and copy it itself, as in
// rendezvous_read.cpp. Otherwise the bytes pass through pinned chunks, and the send holds its place
// in the link's queue until they are there.
#include <algorithm>

#include "core/config/settings.hpp"
#include "core/inject/inject.hpp"
#include "core/p2p/gpu_transfer.hpp"
#include "core/p2p/point_to_point.hpp"

namespace bulkhead {

bool gpu_ipc_is_used() { return settings().gpu_ipc && !sender_must_move_bodies(); }

void Send::post_gpu_failure(Status failure, Count bytes, const Address& to) {
  state_ = State::unsent;
  eager_ordinal_ = 0;
  if (!open({.bytes = bytes, .on_gpu = true}, to, to.comm.rank())) return;
  Link* link = link_to(*peer_);
  if (!link || !prepare_for_gpu()) return abort(failure.code);
  gpu_->failure = failure;
  send_in_order(*link, *this);
}

Sent Send::emit_first_frame_from_gpu(Link& link) {
  if (!gpu_ && !prepare_for_gpu()) return Sent::no_memory;
  if (!gpu_->failure.ok()) return emit_gpu_failure(link, gpu_->failure);
  switch (protocol_for_gpu(data_, mode_, link, *peer_->traffic)) {
    case Protocol::eager:
      return emit_eagerly_from_gpu(link);
    case Protocol::rendezvous_read:
      return emit_request_to_map(link);
    case Protocol::rendezvous_copy:
      break;
  }
  return emit_request(link, {});
}

// The receiver is told, so that it does not wait for the message or its rest.
Sent Send::emit_gpu_failure(Link& link, Status status) {
  gpu_->failure = status;
  take_number();
  const RequestToSend request{data_.bytes, number_, RequestToSend::key_of_failure(status.code)};
  const Frame rest{FrameKind::body_failed, {remote_number_, request.key.generation}};
  const Sent sent = state_ == State::sends_body
                        ? link.send(Lane::data, rest, {})
                        : link.send(Lane::data, envelope_.frame(FrameKind::request_to_send),
                                    Payload::raw(&request, sizeof request));
  if (sent != Sent::yes) return sent;
  note_gpu_failure(status, GpuFailure::here);
  finish();
  return Sent::yes;
}

Sent Send::emit_eagerly_from_gpu(Link& link) {
  staging::Download& download = gpu_->download;
  if (!download.is_started()) {
    download.start(data_, data_.bytes);
    // A nonblocking send should be on its way when the call returns.
    const Nanoseconds limit = monotonic_now() + Tuning::gpu_eager_wait;
    while (!download.next() && download.status().ok() && monotonic_now() < limit) spin_pause();
  }
  const staging::Chunk* chunk = download.next();
  if (chunk) return emit_eagerly(link, chunk->data());
  return download.status().ok() ? Sent::busy : emit_gpu_failure(link, download.status());
}

Sent Send::emit_request_to_map(Link& link) {
  GpuTransfer& own = *gpu_;
  const auto address = reinterpret_cast<std::uint64_t>(data_.base);
  if (!own.gpu) {
    Result<staging::Gpu*> holder = staging::gpu_holding(data_);
    if (!holder) return emit_gpu_failure(link, holder.status());
    own.gpu = *holder;
    own.cannot_share =
        peer_ != &self() && (!own.gpu->device->share(data_.base, own.allocation) ||
                             address + data_.bytes > own.allocation.address + own.allocation.bytes);
    // The receiver's stream knows nothing of our default stream. An event would tell as well, but
    // makes the GPU switch between the two processes.
    if (!own.cannot_share && !own.gpu->device->default_stream_is_idle()) {
      Result<gpu::Event> event = own.gpu->record(gpu::Stream::download);
      if (!event) return emit_gpu_failure(link, event.status());
      own.buffer_is_written = *event;
    }
  }
  if (own.cannot_share) return emit_request(link, {});
  if (own.buffer_is_written) {
    Result<bool> passed = own.gpu->has_passed(gpu::Stream::download, own.buffer_is_written);
    if (passed && !*passed) return Sent::busy;
    own.buffer_is_written = nullptr;
    if (!passed) return emit_gpu_failure(link, passed.status());
  }
  return emit_request(link, link.bulk ? link.bulk->expose(data_.base) : BulkKey{address},
                      &own.allocation);
}

Sent Send::emit_body_from_gpu(Link& link) {
  staging::Download& download = gpu_->download;
  if (!download.is_started()) download.start(data_, wanted_);
  const Count piece = link.piece_size(wanted_, true);
  for (int turn = 0; moved_ < wanted_; ++turn) {
    staging::Chunk* chunk = turn < 4 ? download.next() : nullptr;
    if (!chunk) break;
    const Count at = moved_ - chunk->offset;
    const Count size = std::min({piece, chunk->size - at, wanted_ - moved_});
    const Frame frame{FrameKind::body, {remote_number_, static_cast<std::uint64_t>(moved_)}};
    const Sent sent = link.lend(frame, {chunk->data(), at, size}, *chunk);
    if (sent != Sent::yes) return sent;
    moved_ += size;
    if (at + size == chunk->size) download.drop_front();
    note_activity();
    pass_point(Point::send_body);
  }
  if (moved_ == wanted_) {
    finish();
    return Sent::yes;
  }
  return download.status().ok() ? Sent::busy : emit_gpu_failure(link, download.status());
}

}  // namespace bulkhead
