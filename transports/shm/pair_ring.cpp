#include "transports/shm/pair_ring.hpp"

namespace bulkhead::shm {

bool PairRings::has_room(std::uint64_t bytes) {
  const auto fits = [&] { return written_ + bytes - seen_consumed_ <= PairSide::ring_bytes; };
  if (!fits()) seen_consumed_ = other_.consumed.load(std::memory_order_acquire);
  if (std::exchange(wants_room_, !fits()) != !fits()) {
    own_.wants_room.store(wants_room_, std::memory_order_relaxed);
  }
  return fits();
}

bool PairRings::write(const Frame& frame, const Payload& payload) {
  const std::uint64_t bytes = room_for(payload.size);
  const std::uint64_t skipped = bytes > until_end(written_) ? until_end(written_) : 0;
  if (!has_room(skipped + bytes)) return false;
  if (skipped > 0) {
    const WireHeader header{0, wrap};
    std::memcpy(own_.ring + written_ % PairSide::ring_bytes, &header, sizeof header);
    written_ += skipped;
  }
  write_frame(own_.ring + written_ % PairSide::ring_bytes, frame, payload);
  // Last, so that a sender killed before this has sent nothing.
  own_.written.store(written_ += bytes, std::memory_order_release);
  return true;
}

// This fence and those below pair up: either the sleeper sees the other's work, or the other sees
// the sleep.
bool PairRings::prepare_to_sleep() {
  own_.sleeps.store(own_.sleeps.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::uint64_t consumed = other_.consumed.load(std::memory_order_acquire);
  const bool has_more_room = std::exchange(seen_consumed_, consumed) != consumed;
  return !(wants_room_ && has_more_room) && (is_stalled_ || !has_arrivals());
}

bool PairRings::sleeps_anew() {
  const std::uint32_t sleeps = other_.sleeps.load(std::memory_order_relaxed);
  return std::exchange(seen_sleeps_, sleeps) != sleeps;
}

bool PairRings::must_wake_reader() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return sleeps_anew();
}

bool PairRings::must_wake_writer() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return other_.wants_room.load(std::memory_order_relaxed) && sleeps_anew();
}

}  // namespace bulkhead::shm
