// A link through the node segment: a ring of slots each way for each lane, and buffers for
// payloads.
#pragma once

#include "core/node/outbound_copier.hpp"
#include "core/p2p/protocol.hpp"
#include "transports/shm/cells.hpp"
#include "transports/shm/exchange_buffers.hpp"

namespace bulkhead::shm {

struct KnownRole;
struct PolledRole;
struct BatchingRole;

// While one exists, the neighbours may read this process's memory, if they ever would.
class ReadPermission {
 public:
  ReadPermission();
  ReadPermission(const ReadPermission&) = delete;
  ReadPermission& operator=(const ReadPermission&) = delete;
  ~ReadPermission();

 private:
  bool given_;
};

class ShmLink final : public Link,
                      private Bulk,
                      public Listed<KnownRole>,
                      public Listed<PolledRole>,
                      public Listed<BatchingRole> {
 public:
  // It adds itself to `batching` whenever it needs a `flush`.
  ShmLink(Peer& peer, const Layout& layout, CellPool& pool, ExchangeBufferPool& exchange_pool,
          BorrowedList<ShmLink, BatchingRole>& batching);

  Sent send(Lane lane, const Frame& frame, const Payload& payload) override;
  Sent lend(const Frame& frame, const Payload& payload, Loan& loan) override;
  Count piece_size(Count total, bool contiguous) const override;
  bool poll() override { return drain(layout_.data_slots); }
  NextFrame take_if_next(const Frame& wanted, Data& into) override;
  void close() override;
  void flush();

  // Delivers up to `most` frames of each lane.
  bool drain(std::uint32_t most);
  bool has_arrivals() const { return can_read_rings_ && (in_[0].peek() || in_[1].peek()); }
  bool has_unread_frames();
  // The peer has more for us, and may have gone off to compute.
  bool peer_is_backlogged() const {
    return can_read_rings_ && in_header_->backlogged.load(std::memory_order_relaxed);
  }

  // The peer has rung our doorbell, so its rings to us have pages and may be read.
  void note_doorbell() { can_read_rings_ = true; }
  void set_polled(bool polled) { in_header_->polled.store(polled, std::memory_order_relaxed); }

  std::uint32_t last_active_round = 0;

 private:
  BulkKey expose(const std::byte* buffer) override;
  void withdraw() override;
  bool prepare_to_read() override;
  bool is_exposed(const BulkKey& key) override;
  bool read(const BulkKey& key, Count offset, std::span<std::byte> into) override;

  RingWriter& data_out() { return out_[static_cast<int>(Lane::data)]; }
  bool prepare_for_bodies();
  Sent copy_to_buffer(const Payload& payload, Slot& slot);
  bool joins_batch();
  void release_batch();
  void notify_peer();
  void set_backlogged(bool backlogged);
  Sent note_outcome(Sent sent);
  template <class Take>
  bool take_slot(RingReader& ring, const Slot& slot, Take take);
  bool drain_lane(RingReader& ring, std::uint32_t most);

  const Layout& layout_;
  BorrowedList<ShmLink, BatchingRole>& batching_;
  RingHeader* out_header_;
  RingHeader* in_header_;
  RingWriter out_[2];  // By lane.
  RingReader in_[2];
  CellQueue cells_;
  OutboundCopier copier_;
  ExchangeBufferStack exchange_buffers_;
  std::byte* segment_base_;
  std::atomic<std::uint8_t>* peer_doorbell_;
  RankSlot& peer_slot_;
  std::unique_ptr<Slot[]> batch_;
  std::uint64_t key_generation_ = 0;
  std::uint32_t sends_in_a_row_ = 0;
  std::uint32_t latest_received_ = 0;  // Size of the latest payload that came in a buffer.
  bool backed_ = false;                // Our rings to the peer have pages.
  bool ready_for_bodies_ = false;
  bool can_read_rings_ = false;
  bool backlogged_ = false;
  bool reading_is_forbidden_ = false;
};

}  // namespace bulkhead::shm
