// The two ends of a ring of slots with one writer and one reader. Neither uses an atomic
// read-modify-write, so neither can be blocked by the other's death.
#pragma once

#include "transports/shm/layout.hpp"

namespace bulkhead::shm {

struct RingPlace {
  Slot* slots = nullptr;
  std::uint32_t size = 0;  // A power of two.
  std::atomic<std::uint32_t>* consumed = nullptr;
};

inline constexpr std::uint32_t prefetch_distance = 12;

class RingWriter {
 public:
  RingWriter() = default;
  explicit RingWriter(RingPlace place) : place_(place) {}

  // Null when the ring is full. The reader's position is read only when it looks so.
  Slot* claim() {
    if (written_ - seen_consumed_ == place_.size) [[unlikely]] {
      refresh();
      if (written_ - seen_consumed_ == place_.size) return nullptr;
    }
    return &place_.slots[written_ & (place_.size - 1)];
  }
  // Last, so that a sender killed before this has sent nothing.
  void publish(Slot& slot) { slot.sequence.store(++written_, std::memory_order_release); }

  // In a stream, starts taking a later slot's line from the reader.
  void prefetch() const {
    if (written_ + prefetch_distance - seen_consumed_ >= place_.size) return;
    __builtin_prefetch(&place_.slots[(written_ + prefetch_distance) & (place_.size - 1)], 1);
  }

  void refresh() { seen_consumed_ = place_.consumed->load(std::memory_order_acquire); }
  std::uint32_t written() const { return written_; }
  // As of the last `refresh`.
  bool has_consumed(std::uint32_t sequence) const {
    return written_ - sequence >= written_ - seen_consumed_;
  }

 private:
  RingPlace place_;
  std::uint32_t written_ = 0;
  std::uint32_t seen_consumed_ = 0;
};

class RingReader {
 public:
  RingReader() = default;
  explicit RingReader(RingPlace place) : place_(place) {}

  const Slot* peek() const {
    const Slot& slot = place_.slots[read_ & (place_.size - 1)];
    return slot.sequence.load(std::memory_order_acquire) == read_ + 1 ? &slot : nullptr;
  }
  void prefetch() const {
    __builtin_prefetch(&place_.slots[(read_ + prefetch_distance) & (place_.size - 1)]);
  }
  void consume() { place_.consumed->store(++read_, std::memory_order_release); }

 private:
  RingPlace place_;
  std::uint32_t read_ = 0;
};

}  // namespace bulkhead::shm
