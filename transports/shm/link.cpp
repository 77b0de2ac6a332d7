#include "transports/shm/link.hpp"

#include <algorithm>
#include <cstring>

#include "core/p2p/deliver.hpp"
#include "core/p2p/point_to_point.hpp"

namespace bulkhead::shm {
namespace {

RingPlace place_of(RingHeader* header, Lane lane, const Layout& layout) {
  auto* slots = reinterpret_cast<Slot*>(header + 1);
  auto* consumed = &header->consumed[static_cast<int>(lane)];
  return lane == Lane::data ? RingPlace{slots + layout.recovery_slots, layout.data_slots, consumed}
                            : RingPlace{slots, layout.recovery_slots, consumed};
}

}  // namespace

ShmLink::ShmLink(Peer& peer, const Layout& layout, CellPool& pool,
                 ExchangeBufferPool& exchange_pool, BorrowedList<ShmLink, BatchingRole>& batching)
    : Link(peer),
      layout_(layout),
      batching_(batching),
      out_header_(
          in_segment<RingHeader>(layout.rings_offset(engine().node.own_rank(), peer.local_rank))),
      in_header_(
          in_segment<RingHeader>(layout.rings_offset(peer.local_rank, engine().node.own_rank()))),
      cells_(pool, out_[static_cast<int>(Lane::data)]),
      exchange_buffers_(exchange_pool),
      segment_base_(in_segment<std::byte>(0)),
      peer_doorbell_(in_segment<std::atomic<std::uint8_t>>(
          engine().node.area_offset(peer.local_rank) + engine().node.own_rank())),
      peer_slot_(engine().node.slot(peer.local_rank)) {
  for (const Lane lane : {Lane::data, Lane::recovery}) {
    out_[static_cast<int>(lane)] = RingWriter(place_of(out_header_, lane, layout));
    in_[static_cast<int>(lane)] = RingReader(place_of(in_header_, lane, layout));
  }
  payload_limit = layout.cell_bytes;
  eager_limit = payload_limit;
  early_data_limit = 4 * eager_limit;
  recovery_limit = Slot::inline_limit;
  bulk = this;
  shares_gpus = true;
}

Count ShmLink::piece_size(Count total, bool contiguous) const {
  // With a core each, the receiver unpacks one piece while the sender packs the next. Plain copies
  // are too quick to repay more pieces.
  const bool overlaps =
      !contiguous && total <= Tuning::shm_short_pieces_to && !engine().node.is_oversubscribed();
  const Count most =
      overlaps ? std::min<Count>(payload_limit, Tuning::shm_short_piece_bytes) : payload_limit;
  // Pieces are equal, so that each writes only those lines of an exchange buffer that were just
  // read.
  const Count pieces = std::max<Count>((total + most - 1) / most, 1);
  return ((total + pieces - 1) / pieces + 63) / 64 * 64;
}

Sent ShmLink::lend(const Frame& frame, const Payload& payload, Loan& /*loan*/) {
  const Sent sent = send(Lane::data, frame, payload);
  if (sent == Sent::yes && payload.offset + payload.size == payload.data.bytes &&
      peer.traffic->queue.empty() && peer.traffic->reads.empty() && data_out().held() == 0) {
    set_backlogged(false);  // That was the last piece of all that we had to send.
  }
  return sent;
}

Sent ShmLink::send(Lane lane, const Frame& frame, const Payload& payload) {
  if (!backed_) [[unlikely]] {
    const std::size_t rings = layout_.rings_offset(engine().node.own_rank(), peer.local_rank);
    if (!engine().node.memory().back(rings, layout_.ring_bytes).ok()) return Sent::no_memory;
    backed_ = true;
  }
  const bool needs_answer =
      frame.kind == FrameKind::request_to_send || frame.kind == FrameKind::cancel;
  if (needs_answer && !prepare_for_bodies()) return Sent::no_memory;
  RingWriter& ring = out_[static_cast<int>(lane)];
  const auto size = static_cast<std::uint32_t>(payload.size);
  const bool batched = payload.may_hold && size <= Slot::inline_limit && joins_batch();
  const bool has_room = ring.has_room();
  if ((!batched || !has_room) && data_out().held() > 0) release_batch();
  if (!has_room) return note_outcome(Sent::busy);

  Slot* slot = batched ? &ring.hold(batch_.get()) : &ring.next();
  if (size <= Slot::inline_limit) {
    payload.copy_to(slot->bytes);
  } else if (const Sent sent = copy_to_buffer(payload, *slot); sent != Sent::yes) {
    return note_outcome(sent);
  }
  slot->kind = frame.kind;
  slot->size = static_cast<std::uint16_t>(size);
  slot->words = {frame.words[0], frame.words[1], frame.words[2]};
  if (!batched) {
    ring.publish(*slot);
    notify_peer();
  } else if (ring.held() == RingWriter::batch_slots) {
    release_batch();
  }
  return note_outcome(Sent::yes);
}

// Gets pages for a cell and for the peer's answers now. Once a request to send is out, an end that
// gave up for lack of them would leave the other waiting.
[[gnu::noinline]] bool ShmLink::prepare_for_bodies() {
  const std::size_t answers = layout_.rings_offset(peer.local_rank, engine().node.own_rank());
  ready_for_bodies_ =
      ready_for_bodies_ || (cells_.pool().has_or_gets_a_cell() &&
                            engine().node.memory().back(answers, layout_.ring_bytes).ok());
  return ready_for_bodies_;
}

[[gnu::noinline]] Sent ShmLink::copy_to_buffer(const Payload& payload, Slot& slot) {
  // Only the part of an exchange buffer that the peer has filled is in our cache.
  const bool suits = payload.size <= 2 * latest_received_ + 256;
  BufferRef buffer{suits ? exchange_buffers_.take() : 0, true};
  if (buffer.offset != 0) {
    payload.copy_to(segment_base_ + buffer.offset);
  } else {
    std::uint32_t offset = 0;
    const bool is_long_string =
        payload.data.bytes > payload_limit && !payload.data.layout && tuning.copy_by_string;
    const CellChoice choice = is_long_string || engine().node.is_oversubscribed()
                                  ? CellChoice::newest
                                  : CellChoice::oldest;
    const Sent sent = cells_.claim(static_cast<std::uint32_t>(payload.size), choice, offset);
    if (sent != Sent::yes) return sent;
    buffer = {layout_.pool_offset(engine().node.own_rank()) + offset, false};
    copier_.copy(payload.data, payload.offset, payload.size, segment_base_ + buffer.offset);
  }
  std::memcpy(slot.bytes, &buffer, sizeof buffer);
  return Sent::yes;
}

bool ShmLink::joins_batch() {
  if (sends_in_a_row_++ == 0) {
    batching_.push_back(*this);
    engine().transports.note_held_frames();
  }
  if (sends_in_a_row_ <= Tuning::shm_batch_after) return false;
  if (!batch_) batch_.reset(new (std::nothrow) Slot[RingWriter::batch_slots]);
  return batch_ != nullptr && engine().hold_timer.limit_hold();
}

void ShmLink::release_batch() {
  data_out().release(batch_.get());
  notify_peer();
}

void ShmLink::flush() {
  sends_in_a_row_ = 0;
  if (data_out().held() > 0) release_batch();
  note_outcome(peer.traffic->queue.empty() ? Sent::yes : Sent::busy);
}

void ShmLink::notify_peer() {
  if (!out_header_->polled.load(std::memory_order_relaxed)) {
    peer_doorbell_->store(1, std::memory_order_release);
  }
  peer_slot_.wake();
}

void ShmLink::set_backlogged(bool backlogged) {
  if (backlogged == backlogged_) [[likely]]
    return;
  backlogged_ = backlogged;
  out_header_->backlogged.store(backlogged, std::memory_order_relaxed);
}

Sent ShmLink::note_outcome(Sent sent) {
  set_backlogged(sent != Sent::yes || peer.traffic->has_bulk_work() ||
                 sends_in_a_row_ > Tuning::shm_batch_after);
  return sent;
}

template <class Take>
[[gnu::always_inline]] inline bool ShmLink::take_slot(RingReader& ring, const Slot& slot,
                                                      Take take) {
  ring.prefetch(slot.followers);
  const std::uint32_t size = slot.size;
  if (size <= Slot::inline_limit) {
    if (!take({slot.bytes, size})) return false;
  } else {
    BufferRef buffer{};
    std::memcpy(&buffer, slot.bytes, sizeof buffer);
    BULKHEAD_INVARIANT(buffer.offset <= engine().node.area_offset(engine().node.size()) - size);
    if (!take({segment_base_ + buffer.offset, size})) return false;
    latest_received_ = size;
    if (buffer.is_exchange_buffer) exchange_buffers_.put(buffer.offset);
  }
  ring.consume();
  return true;
}

NextFrame ShmLink::take_if_next(const Frame& wanted, Data& into) {
  if (!can_read_rings_) return NextFrame::other;
  RingReader& ring = in_[static_cast<int>(Lane::data)];
  const Slot* slot = ring.peek();
  if (!slot)
    return in_[static_cast<int>(Lane::recovery)].peek() ? NextFrame::other : NextFrame::none;
  if (slot->kind != wanted.kind || slot->words[0] != wanted.words[0] ||
      slot->words[1] != wanted.words[1] || slot->words[2] != wanted.words[2] ||
      slot->size > into.bytes) {
    return NextFrame::other;
  }
  take_slot(ring, *slot, [&](std::span<const std::byte> payload) {
    into.bytes = static_cast<Count>(payload.size());
    into.write(0, into.bytes, payload.data());
    return true;
  });
  if (peer_slot_.wants_room.load(std::memory_order_relaxed)) peer_slot_.wake();
  return NextFrame::taken;
}

bool ShmLink::drain_lane(RingReader& ring, std::uint32_t most) {
  std::uint32_t count = 0;
  bool was_awaited = false;  // Some frame of this turn may have completed a request.
  for (const Slot* slot = nullptr; count < most && (slot = ring.peek()); ++count) {
    const std::size_t posted = receives_posted();
    if (posted > 0 || (slot->kind >= FrameKind::clear_to_send && slot->kind <= FrameKind::body)) {
      was_awaited = true;
    } else if (was_awaited && slot->kind <= FrameKind::request_to_send) {
      break;  // The program may be about to post the receive for this message, and save a copy.
    }
    if (posted > 1) ring.prefetch(1);
    const bool delivered = take_slot(ring, *slot, [&](std::span<const std::byte> payload) {
      return deliver(*this, {slot->kind, {slot->words[0], slot->words[1], slot->words[2]}},
                     payload);
    });
    if (!delivered) break;
  }
  return count > 0;
}

bool ShmLink::drain(std::uint32_t most) {
  if (!has_arrivals()) return false;
  // Short turns while we have a body to send too, so that the peer does not run out of work.
  const bool data = drain_lane(in_[static_cast<int>(Lane::data)],
                               peer.traffic->bodies.empty() ? most : std::min(most, 4U));
  const bool recovery = drain_lane(in_[static_cast<int>(Lane::recovery)], most);
  if (!data && !recovery) return false;
  if (peer_slot_.wants_room.load(std::memory_order_relaxed)) peer_slot_.wake();
  return true;
}

bool ShmLink::has_unread_frames() {
  if (!backed_) return false;
  return std::any_of(std::begin(out_), std::end(out_), [](RingWriter& ring) {
    if (!ring.has_consumed(ring.written())) ring.refresh();
    return !ring.has_consumed(ring.written());
  });
}

void ShmLink::close() {
  while (drain(layout_.data_slots)) {
  }
}

}  // namespace bulkhead::shm
