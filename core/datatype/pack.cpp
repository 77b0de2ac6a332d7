// Walks a committed layout: to pack, to unpack, or to list its runs or rectangles.
#include <algorithm>

#include "core/datatype/layout.hpp"
#include "core/datatype/strided.hpp"

namespace bulkhead {
namespace {

// An integer, since the base may be MPI_BOTTOM and displacements absolute. Sums wrap.
using Address = std::uintptr_t;

Address advance(Address from, Count count, Count stride) {
  return from + static_cast<Address>(count) * static_cast<Address>(stride);
}

template <int half>
[[gnu::always_inline]] inline void copy_both_ends(std::byte* to, const std::byte* from,
                                                  Count size) {
  std::memcpy(to, from, half);
  std::memcpy(to + size - half, from + size - half, half);
}

// For short runs a call to memcpy costs more than the copy.
[[gnu::always_inline]] inline void copy_run(std::byte* to, const std::byte* from, Count size) {
  if (size <= 16) {
    if (size >= 8) return copy_both_ends<8>(to, from, size);
    if (size >= 4) return copy_both_ends<4>(to, from, size);
    if (size >= 2) return copy_both_ends<2>(to, from, size);
    *to = *from;
    return;
  }
  if (size <= 32) return copy_both_ends<16>(to, from, size);
  if (size <= 64) return copy_both_ends<32>(to, from, size);
  copy_bytes(to, from, size);
}

template <bool packing>
struct Copier {
  std::byte* packed;

  [[gnu::always_inline]] void run(Address at, Count size) {
    auto* memory = reinterpret_cast<std::byte*>(at);
    copy_run(packing ? packed : memory, packing ? memory : packed, size);
    packed += size;
  }

  void runs(Address at, Count count, Count stride, Count size) {
    if (count >= Tuning::pack_vectors_from) {
      const VectorWidth width = widest_vectors();
      const Count done = copy_strided({reinterpret_cast<std::byte*>(at), count, stride, size},
                                      packed, packing, width);
      packed += done * size;
      at = advance(at, done, stride);
      count -= done;
    }
    switch (size) {
      case 1:
        return fixed_runs<1>(at, count, stride);
      case 2:
        return fixed_runs<2>(at, count, stride);
      case 4:
        return fixed_runs<4>(at, count, stride);
      case 8:
        return fixed_runs<8>(at, count, stride);
      case 16:
        return fixed_runs<16>(at, count, stride);
      case 32:
        return fixed_runs<32>(at, count, stride);
      default:
        Copier local = *this;  // Byte stores could alias `this`, and would reload it.
        for (; count > 0; --count, at += stride) local.run(at, size);
        *this = local;
    }
  }

  template <int size>
  void fixed_runs(Address at, Count count, Count stride) {
    std::byte* next = packed;
    packed += count * size;
    if constexpr (packing && size == 8) {
      // The target is often another core's cache line: fewer, wider stores wait for it better.
      using Two [[gnu::vector_size(16)]] = std::uint64_t;
#pragma GCC unroll 4
      for (; count >= 2; count -= 2, at = advance(at, 2, stride), next += sizeof(Two)) {
        std::uint64_t first = 0;
        std::uint64_t second = 0;
        std::memcpy(&first, reinterpret_cast<void*>(at), size);
        std::memcpy(&second, reinterpret_cast<void*>(at + stride), size);
        const Two both = {first, second};
        std::memcpy(next, &both, sizeof both);
      }
    }
#pragma GCC unroll 4
    for (; count > 0; --count, at += stride, next += size) {
      auto* memory = reinterpret_cast<std::byte*>(at);
      std::memcpy(packing ? next : memory, packing ? memory : next, size);
    }
  }
};

struct RunLister {
  void* state;
  void (*visit)(void*, Count, Count);

  void run(Address at, Count size) const { visit(state, static_cast<Count>(at), size); }
  void runs(Address at, Count count, Count stride, Count size) const {
    for (; count > 0; --count, at += stride) run(at, size);
  }
};

struct RectangleLister {
  void* state;
  void (*visit)(void*, const Rectangle&);
  Count packed = 0;

  void run(Address at, Count size) { runs(at, 1, 0, size); }
  void runs(Address at, Count count, Count stride, Count size) {
    if (count > 0) visit(state, {static_cast<Count>(at), size, count, stride, packed, size});
    packed += count * size;
  }
  // An array of structures is one rectangle for each field. False if a field is no single run.
  bool columns(std::span<const Step> fields, Address at, Count count, Count stride, Count size) {
    if (count < 2 || !std::ranges::all_of(fields, &Step::is_single_run)) return false;
    for (const Step& field : fields) {
      visit(state, {static_cast<Count>(at + field.displacement), field.size, count, stride,
                    packed + field.start, size});
    }
    packed += count * size;
    return true;
  }
};

template <class Mover>
class Walker {
 public:
  static void walk(const Datatype& type, Address base, Count offset, Count bytes, Mover mover) {
    if (bytes == 0) return;
    // A loop over elements. Nothing below reads its count: the range bounds it.
    Step elements = type.steps.back();
    if (elements.count == 1) {
      elements.stride = type.extent;
    } else if (advance(0, elements.count, elements.stride) != static_cast<Address>(type.extent)) {
      elements = {.stride = type.extent,
                  .size = type.size,
                  .first_child = static_cast<std::uint32_t>(type.steps.size() - 1),
                  .children = 1};
    }
    if (elements.is_run() && elements.stride == elements.size) {
      return mover.run(base + elements.displacement + offset, bytes);
    }
    Walker(type.steps.data(), mover).range(elements, base, offset, bytes);
  }

 private:
  Walker(const Step* steps, Mover mover) : steps_(steps), mover_(mover) {}

  void range(const Step& step, Address base, Count offset, Count bytes) {
    Address at = advance(base + step.displacement, offset / step.size, step.stride);
    if (const Count skipped = offset % step.size; skipped > 0) {
      const Count head = std::min(bytes, step.size - skipped);
      part_of_one(step, at, skipped, head);
      bytes -= head;
      at += step.stride;
    }
    const Count count = bytes / step.size;
    whole(step, at, count);
    if (const Count tail = bytes % step.size; tail > 0) {
      part_of_one(step, advance(at, count, step.stride), 0, tail);
    }
  }

  void whole(const Step& step, Address at, Count count) {
    if (step.is_run()) return mover_.runs(at, count, step.stride, step.size);
    const Step* first = steps_ + step.first_child;
    if constexpr (std::is_same_v<Mover, RectangleLister>) {
      if (mover_.columns({first, step.children}, at, count, step.stride, step.size)) return;
    }
    list(first, first + step.children, at, count, step.stride);
  }

  void list(const Step* first, const Step* end, Address at, Count count, Count stride) {
    Mover mover = mover_;
    for (; count > 0; --count, at += stride) {
      for (const Step* child = first; child != end; ++child) {
        if (child->is_single_run()) {
          mover.run(at + child->displacement, child->size);
        } else {
          mover_ = mover;
          whole(*child, at + child->displacement, child->count);
          mover = mover_;
        }
      }
    }
    mover_ = mover;
  }

  void part_of_one(const Step& step, Address at, Count offset, Count bytes) {
    if (step.is_run()) return mover_.run(at + offset, bytes);
    const Count end = offset + bytes;
    const Step* first = child_holding(step, offset);
    const Step* last = child_holding(step, end - 1);
    if (first == last) return range(*first, at, offset - first->start, bytes);
    range(*first, at, offset - first->start, first[1].start - offset);
    list(first + 1, last, at, 1, 0);
    range(*last, at, 0, end - last->start);
  }

  const Step* child_holding(const Step& parent, Count offset) const {
    const Step* first = steps_ + parent.first_child;
    return std::upper_bound(first, first + parent.children, offset,
                            [](Count wanted, const Step& child) { return wanted < child.start; }) -
           1;
  }

  const Step* steps_;
  Mover mover_;
};

}  // namespace

void Datatype::pack(const std::byte* base, Count offset, Count bytes, std::byte* packed) const {
  Walker<Copier<true>>::walk(*this, reinterpret_cast<Address>(base), offset, bytes, {packed});
}

void Datatype::unpack(std::byte* base, Count offset, Count bytes, const std::byte* packed) const {
  Walker<Copier<false>>::walk(*this, reinterpret_cast<Address>(base), offset, bytes,
                              {const_cast<std::byte*>(packed)});
}

void Datatype::visit_runs(Count offset, Count bytes, void* state,
                          void (*visit)(void*, Count, Count)) const {
  Walker<RunLister>::walk(*this, 0, offset, bytes, {state, visit});
}

void Datatype::visit_rectangles(Count offset, Count bytes, void* state,
                                void (*visit)(void*, const Rectangle&)) const {
  Walker<RectangleLister>::walk(*this, 0, offset, bytes, {state, visit});
}

void copy_data(const Data& from, Count from_offset, const Data& to, Count to_offset, Count bytes) {
  if (bytes == 0) return;
  const auto gap = reinterpret_cast<Count>(to.base) + to_offset -
                   reinterpret_cast<Count>(from.base) - from_offset;
  if (!from.layout && !to.layout && gap < bytes && gap > -bytes) {
    std::memmove(to.base + to_offset, from.base + from_offset, bytes);
    return;
  }
  if (!from.layout) return to.write(to_offset, bytes, from.base + from_offset);
  if (!to.layout) return from.read(from_offset, bytes, to.base + to_offset);
  alignas(64) std::byte staging[8192];
  for (Count done = 0; done < bytes; done += sizeof staging) {
    const Count piece = std::min<Count>(bytes - done, sizeof staging);
    from.read(from_offset + done, piece, staging);
    to.write(to_offset + done, piece, staging);
  }
}

}  // namespace bulkhead
