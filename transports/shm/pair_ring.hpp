// The memory that two processes of different jobs share: a ring of frames each way. Every word has
// one writer.
#pragma once

#include <atomic>

#include "core/config/tuning.hpp"
#include "transports/network/wire.hpp"

namespace bulkhead::shm {

// What one of the two writes.
struct PairSide {
  static constexpr std::uint64_t ring_bytes = Tuning::shm_pair_ring_bytes;

  alignas(128) std::atomic<std::uint64_t> written;   // Bytes, of this side's ring.
  alignas(128) std::atomic<std::uint64_t> consumed;  // Of the other's.
  alignas(128) std::atomic<std::uint32_t> sleeps;    // Counts the times that it went to sleep.
  std::atomic<bool> wants_room;
  alignas(128) std::byte ring[ring_bytes];
};

// One process's view. A frame is as in wire.hpp, and never wraps around the end of its ring.
class PairRings {
 public:
  enum class Outcome : std::uint8_t { idle, moved, malformed };

  PairRings(PairSide& own, const PairSide& other) : own_(own), other_(other) {}

  // False if there is no room.
  bool write(const Frame& frame, const Payload& payload);
  // Hands on the frames that are there now, until `take` refuses one.
  template <class Take>
  Outcome read(Take take);
  bool has_arrivals() const { return other_.written.load(std::memory_order_relaxed) != consumed_; }

  // False if there is something to do.
  bool prepare_to_sleep();
  // After a write or a read. Each is true once for each of the other's sleeps.
  bool must_wake_reader();
  bool must_wake_writer();

 private:
  // In place of a kind: the next frame is at the ring's start.
  static constexpr std::uint16_t wrap = 0xffff;

  // Whole cache lines, so that a header always fits before the end.
  static std::uint64_t room_for(std::size_t payload) { return (wire_size(payload) + 63) / 64 * 64; }
  static std::uint64_t until_end(std::uint64_t position) {
    return PairSide::ring_bytes - position % PairSide::ring_bytes;
  }
  bool has_room(std::uint64_t bytes);
  bool sleeps_anew();

  PairSide& own_;
  const PairSide& other_;
  std::uint64_t written_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t seen_consumed_ = 0;
  std::uint32_t seen_sleeps_ = 0;
  bool wants_room_ = false;
  bool is_stalled_ = false;  // The next frame has been refused.
};

template <class Take>
PairRings::Outcome PairRings::read(Take take) {
  const std::uint64_t start = consumed_;
  const std::uint64_t end = other_.written.load(std::memory_order_acquire);
  if (end - start > PairSide::ring_bytes) return Outcome::malformed;
  while (consumed_ != end) {
    const std::byte* place = other_.ring + consumed_ % PairSide::ring_bytes;
    const WireHeader header = WireHeader::read(place);
    const bool wraps = header.kind == wrap;
    const std::uint64_t bytes = wraps ? until_end(consumed_) : room_for(header.size);
    if (bytes > std::min(end - consumed_, until_end(consumed_)) ||
        !(wraps || header.is_frame(Tuning::shm_buffer_bytes))) {
      return Outcome::malformed;
    }
    is_stalled_ = !wraps && !take(header.frame(), {place + sizeof header, header.size});
    if (is_stalled_) break;
    own_.consumed.store(consumed_ += bytes, std::memory_order_release);
  }
  return consumed_ == start ? Outcome::idle : Outcome::moved;
}

}  // namespace bulkhead::shm
