// One access to a process's memory, and how it is carried out once that memory is at hand.
#pragma once

#include <cstring>

#include "core/datatype/operation.hpp"

namespace bulkhead::remote {

enum class Opcode : std::uint8_t {
  put,
  get,
  update,        // target = source op target, atomically for each element.
  fetch_update,  // The same, and gives the old values.
  compare_swap,  // Of one element. The source is the new value and then the expected one.
  check_range,   // Touches nothing.
  flush,
  try_lock,
  unlock,
};

inline constexpr Count largest_element = 32;

// Bytes of a target's memory, in packed order.
struct TargetRange {
  Count offset = 0;
  Datatype* layout = nullptr;  // Null when the bytes are in a row.
  Count bytes = 0;
};

struct Access {
  Opcode opcode = Opcode::flush;
  TargetRange range = {};
  Data source = {};  // Empty for MPI_NO_OP.
  Data result = {};
  // Both are predefined. An update has both, and a compare-and-swap only the element.
  Operation* operation = nullptr;
  Datatype* element = nullptr;
};

// Calls `visit(offset, bytes)` for the runs of a part of the access's range. An update's runs hold
// whole elements: one with a gap inside is a run of its own, whose `bytes` leave the gap out.
template <class Visit>
void for_each_run(const Access& access, Count from, Count bytes, Visit visit) {
  const TargetRange& range = access.range;
  if (!range.layout) return visit(range.offset + from, bytes);
  const Count unit = access.element && !access.element->gapless ? access.element->size : 0;
  range.layout->for_each_run(from, bytes, [&](Count displacement, Count length) {
    const Count start = range.offset + displacement;
    if (unit == 0) return visit(start, length);
    for (Count at = (unit - from % unit) % unit; at < length; at += unit) visit(start + at, unit);
    from += length;
  });
}

// How much memory a run spans.
inline Count run_span(const Datatype* element, Count bytes) {
  return element && !element->gapless ? element->true_extent : bytes;
}

// Stores a word once and whole. `memcpy` may store it twice, and the second store would overwrite
// what the target has written there on seeing the first.
inline void copy_bytes(void* to, const void* from, std::size_t bytes) {
  if (bytes == 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, from, 8);
    std::memcpy(to, &word, 8);
  } else if (bytes == 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, from, 4);
    std::memcpy(to, &word, 4);
  } else if (bytes == 2) {
    std::uint16_t word = 0;
    std::memcpy(&word, from, 2);
    std::memcpy(to, &word, 2);
  } else {
    std::memmove(to, from, bytes);
  }
}

// Whether the CPU can update such an element atomically. Only their owner updates the others,
// under its engine lock, so there is no lock for a dying process to hold.
inline bool fits_cpu_atomic(const Datatype& element, const std::byte* address) {
  const Count size = element.size;
  return size <= 8 && (size & (size - 1)) == 0 && element.gapless &&
         (reinterpret_cast<Count>(address) & (size - 1)) == 0;
}

// Carries out the access on one run, with packed operands. `contended`: others may be using CPU
// atomics on this memory.
void apply_to_run(const Access& access, std::byte* target, Count bytes, const std::byte* source,
                  std::byte* result, bool contended);

// Carries out all of it, on memory whose offset 0 is at `base`.
void apply(const Access& access, std::byte* base, bool contended);

inline std::byte* offset_from(std::byte* base, Count offset) {
  return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(base) + offset);
}

}  // namespace bulkhead::remote
