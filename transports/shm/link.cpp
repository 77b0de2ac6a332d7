#include "transports/shm/link.hpp"

#include <algorithm>
#include <cstring>

#include "core/engine/message.hpp"

namespace bulkhead::shm {
namespace {

// A few nonblocking sends in a row go at once, as those of a halo exchange must. More are a stream.
constexpr std::uint32_t sends_before_batching = 4;

RingPlace place_of(RingHeader* header, Lane lane, const Layout& layout) {
  auto* slots = reinterpret_cast<Slot*>(header + 1);
  auto* consumed = &header->consumed[static_cast<int>(lane)];
  return lane == Lane::data ? RingPlace{slots + layout.recovery_slots, layout.data_slots, consumed}
                            : RingPlace{slots, layout.recovery_slots, consumed};
}

}  // namespace

ShmLink::ShmLink(Peer& peer, const Layout& layout, CellPool& pool,
                 BorrowedList<ShmLink, BatchingRole>& batching)
    : Link(peer),
      layout_(layout),
      batching_(batching),
      out_header_(on_board<RingHeader>(layout.rings_offset(board.own_index(), peer.board_index))),
      in_header_(on_board<RingHeader>(layout.rings_offset(peer.board_index, board.own_index()))),
      cells_(pool, out_[static_cast<int>(Lane::data)]),
      own_pool_(pool.base()),
      peer_pool_(on_board<std::byte>(layout.pool_offset(peer.board_index))),
      peer_doorbell_(on_board<std::atomic<std::uint8_t>>(board.area_offset(peer.board_index) +
                                                         board.own_index())),
      peer_seat_(board.seat(peer.board_index)) {
  for (const Lane lane : {Lane::data, Lane::recovery}) {
    out_[static_cast<int>(lane)] = RingWriter(place_of(out_header_, lane, layout));
    in_[static_cast<int>(lane)] = RingReader(place_of(in_header_, lane, layout));
  }
  payload_limit = layout.cell_bytes;
  eager_limit = 8 << 10;
  recovery_limit = Slot::inline_limit;
}

Count ShmLink::piece_size(Count total, bool /*contiguous*/) const {
  // With a core each, the receiver copies one piece out while the sender copies the next in.
  const Count overlapping = total <= 128 << 10 ? 8 << 10 : payload_limit;
  return board.crowded() ? payload_limit : overlapping;
}

Sent ShmLink::send(Lane lane, const Frame& frame, const Payload& payload) {
  if (!backed_) [[unlikely]] {
    const std::size_t rings = layout_.rings_offset(board.own_index(), peer.board_index);
    if (!board.segment().back(rings, layout_.ring_bytes).ok()) return Sent::no_memory;
    backed_ = true;
  }
  RingWriter& ring = out_[static_cast<int>(lane)];
  const auto size = static_cast<std::uint32_t>(payload.size);
  const bool batched = payload.may_hold && size <= Slot::inline_limit && joins_batch();
  const bool has_room = ring.has_room();
  if ((!batched || !has_room) && data_out().held() > 0) release_batch();
  if (!has_room) return note_outcome(Sent::busy);

  Slot* slot = batched ? &ring.hold(batch_.get()) : &ring.next();
  if (size <= Slot::inline_limit) {
    payload.copy_to(slot->bytes);
  } else {
    std::uint32_t offset = 0;
    if (const Sent sent = cells_.claim(size, offset); sent != Sent::yes) return note_outcome(sent);
    copier_.copy(payload.data, payload.offset, size, own_pool_ + offset);
    std::memcpy(slot->bytes, &offset, sizeof offset);
  }
  slot->kind = frame.kind;
  slot->size = static_cast<std::uint16_t>(size);
  slot->words = {frame.words[0], frame.words[1], frame.words[2]};
  if (!batched) {
    ring.publish(*slot);
    announce();
  } else if (ring.held() == RingWriter::batch_slots) {
    release_batch();
  }
  return note_outcome(Sent::yes);
}

bool ShmLink::joins_batch() {
  if (sends_in_a_row_++ == 0) {
    batching_.push_back(*this);
    note_held_frames();
  }
  if (sends_in_a_row_ <= sends_before_batching) return false;
  if (!batch_) batch_.reset(new (std::nothrow) Slot[RingWriter::batch_slots]);
  return batch_ != nullptr;
}

void ShmLink::release_batch() {
  data_out().release(batch_.get());
  announce();
}

void ShmLink::flush() {
  sends_in_a_row_ = 0;
  if (data_out().held() > 0) release_batch();
  note_outcome(queue.empty() ? Sent::yes : Sent::busy);
}

void ShmLink::announce() {
  if (!out_header_->polled.load(std::memory_order_relaxed)) {
    peer_doorbell_->store(1, std::memory_order_release);
  }
  peer_seat_.wake();
}

Sent ShmLink::note_outcome(Sent sent) {
  const bool backlogged =
      sent != Sent::yes || !bodies.empty() || sends_in_a_row_ > sends_before_batching;
  if (backlogged != backlogged_) [[unlikely]] {
    backlogged_ = backlogged;
    out_header_->backlogged.store(backlogged, std::memory_order_relaxed);
  }
  return sent;
}

bool ShmLink::drain_lane(RingReader& ring, std::uint32_t most) {
  std::uint32_t count = 0;
  for (const Slot* slot = nullptr; count < most && (slot = ring.peek()); ++count) {
    ring.prefetch(slot->followers);
    const std::uint32_t size = slot->size;
    const std::byte* bytes = slot->bytes;
    if (size > Slot::inline_limit) {
      std::uint32_t offset = 0;
      std::memcpy(&offset, slot->bytes, sizeof offset);
      BULKHEAD_INVARIANT(std::size_t{offset} + size <= layout_.pool_bytes);
      bytes = peer_pool_ + offset;
    }
    if (!deliver(*this, {slot->kind, {slot->words[0], slot->words[1], slot->words[2]}},
                 {bytes, size}))
      break;
    ring.consume();
  }
  return count > 0;
}

bool ShmLink::drain(std::uint32_t most) {
  if (!has_arrivals()) return false;
  const bool data = drain_lane(in_[static_cast<int>(Lane::data)], most);
  const bool recovery = drain_lane(in_[static_cast<int>(Lane::recovery)], most);
  if (!data && !recovery) return false;
  if (peer_seat_.wants_room.load(std::memory_order_relaxed)) peer_seat_.wake();
  return true;
}

// No more frames than there are receives: the next may be for one that is about to be posted.
bool ShmLink::poll() {
  return drain(std::clamp<std::uint64_t>(message_counters.posted_receives, 1, layout_.data_slots));
}

bool ShmLink::has_unread_frames() {
  if (!backed_) return false;
  return std::any_of(std::begin(out_), std::end(out_), [](RingWriter& ring) {
    if (!ring.has_consumed(ring.written())) ring.refresh();
    return !ring.has_consumed(ring.written());
  });
}

void ShmLink::close() { drain(layout_.data_slots); }

}  // namespace bulkhead::shm
