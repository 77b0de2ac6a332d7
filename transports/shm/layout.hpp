// A process's transport area: its doorbell, its rings to each peer, its cells and its exchange
// buffers. Only the doorbell gets pages at the start; the rest gets them on first use.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/config/tuning.hpp"
#include "core/engine/engine.hpp"

namespace bulkhead::shm {

// Where a payload is that does not fit its slot.
struct BufferRef {
  std::uint64_t offset;  // In the node segment.
  std::uint64_t is_exchange_buffer;
};

// One frame in one cache line. For a longer payload, `bytes` holds a `BufferRef`.
struct alignas(64) Slot {
  static constexpr Count inline_limit = 32;

  std::atomic<std::uint32_t> sequence;
  FrameKind kind;
  std::uint8_t followers;  // So many further slots were published with this one.
  std::uint16_t size;
  std::array<std::uint64_t, 3> words;
  std::byte bytes[inline_limit];
};
static_assert(sizeof(Slot) == 64);

// The slots of both lanes follow it. The receiver writes the first two members, the sender the
// rest.
struct RingHeader {
  alignas(128) std::atomic<std::uint32_t> consumed[2];  // By lane.
  // The receiver polls these rings, so the sender need not ring its doorbell.
  alignas(128) std::atomic<bool> polled;
  alignas(64) std::atomic<bool> backlogged;   // The sender has more to do on this link.
  std::atomic<std::uint64_t> key_generation;  // See single_copy.cpp.
};

struct Layout {
  // There is also one cell for each peer, so that no receiver can keep another from getting any.
  static constexpr int shared_cells = 64;
  static constexpr std::size_t exchange_buffers = 128;

  static bool is_small(int processes) { return processes <= Tuning::small_node_ranks; }
  // To the smallest page size, whatever the machine's: a page of 64 KiB holds 16 small rings.
  static std::size_t aligned(std::size_t bytes) { return (bytes + 4095) / 4096 * 4096; }

  explicit Layout(int processes)
      : data_slots(is_small(processes) ? 256 : 32),
        recovery_slots(is_small(processes) ? 32 : 16),
        cell_bytes(is_small(processes) ? Tuning::shm_buffer_bytes : Tuning::shm_buffer_bytes / 4),
        cells(processes + shared_cells),
        doorbell_bytes(aligned(processes)),
        ring_bytes(aligned(sizeof(RingHeader) + (data_slots + recovery_slots) * sizeof(Slot))),
        cells_offset(doorbell_bytes + processes * ring_bytes),
        pool_bytes(std::size_t{cell_bytes} * cells),
        area_bytes(cells_offset + pool_bytes + cell_bytes * exchange_buffers) {}

  std::size_t rings_offset(int sender, int receiver) const {
    return engine().node.area_offset(sender) + doorbell_bytes + receiver * ring_bytes;
  }
  std::size_t pool_offset(int sender) const {
    return engine().node.area_offset(sender) + cells_offset;
  }
  std::size_t exchange_offset(int maker) const { return pool_offset(maker) + pool_bytes; }

  std::uint32_t data_slots;
  std::uint32_t recovery_slots;
  std::uint32_t cell_bytes;  // An exchange buffer has as many.
  std::uint32_t cells;
  std::size_t doorbell_bytes;
  std::size_t ring_bytes;
  std::size_t cells_offset;
  std::size_t pool_bytes;
  std::size_t area_bytes;
};

template <class T>
T* in_segment(std::size_t offset) {
  return reinterpret_cast<T*>(engine().node.memory().base() + offset);
}

}  // namespace bulkhead::shm
