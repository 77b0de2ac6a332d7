#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

#include "core/base/object.hpp"
#include "core/datatype/copy.hpp"
#include "core/gpu/discovery.hpp"

namespace bulkhead {

struct Block;
struct Step;

// How a predefined type's value is stored.
enum class Representation : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  int128,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  long_double,
  float128,
  complex_float16,
  complex_float32,
  complex_float64,
  complex_long_double,
  complex_float128,
  int16_and_int,
  int32_and_int,
  int64_and_int,
  float32_and_int,
  float64_and_int,
  long_double_and_int,
  two_float32,
  two_float64,
};

// The standard's groups of predefined types, which decide the operations that apply.
enum class Family : std::uint8_t {
  other,
  c_integer,
  fortran_integer,
  multi_language,
  floating,
  complex,
  logical,
  byte,
  pair,
};

// The bytes from `low` up to `high`, as displacements from a buffer's base.
struct Footprint {
  Count low = 0;
  Count high = 0;
};

// `rows` runs of `width` bytes, each `stride` after the last in memory and `packed_stride` in the
// packed form.
struct Rectangle {
  Count displacement = 0;
  Count width = 0;
  Count rows = 1;
  Count stride = 0;
  Count packed_offset = 0;  // From the start of the range that was asked for.
  Count packed_stride = 0;
};

class Datatype : public Object {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::datatype;
  static constexpr int max_nesting = 256;

  Datatype() : Object(object_kind) {}

  // For example `Datatype::named(MPI_INT)`. The handle must be a predefined type's.
  static Datatype& named(MPI_Datatype handle) {
    return *handles.find<Datatype>(reinterpret_cast<std::intptr_t>(handle));
  }

  // Copy `bytes` of the packed form, from any byte `offset` on, of consecutive elements at `base`.
  // Neither allocates.
  void pack(const std::byte* base, Count offset, Count bytes, std::byte* packed) const;
  void unpack(std::byte* base, Count offset, Count bytes, const std::byte* packed) const;

  // Calls `visit(displacement, length)` for each contiguous run of that same range, in packed
  // order. Only the range's ends and the gaps of a pair type cut through a `basic` element.
  template <class Visit>
  void for_each_run(Count offset, Count bytes, Visit visit) const {
    visit_runs(offset, bytes, &visit, [](void* state, Count displacement, Count length) {
      (*static_cast<Visit*>(state))(displacement, length);
    });
  }

  // Calls `visit(rectangle)` until that range is covered, in few calls and in no certain order.
  template <class Visit>
  void for_each_rectangle(Count offset, Count bytes, Visit visit) const {
    visit_rectangles(offset, bytes, &visit, [](void* state, const Rectangle& rectangle) {
      (*static_cast<Visit*>(state))(rectangle);
    });
  }

  bool is_in_a_row(Count count) const { return gapless && (count <= 1 || extent == size); }
  // How many elements so many bytes are, or MPI_UNDEFINED.
  Count count_in(Count bytes) const {
    if (size == 0) return bytes == 0 ? 0 : MPI_UNDEFINED;
    return bytes % size == 0 ? bytes / size : MPI_UNDEFINED;
  }

  // What `count` consecutive elements touch. MPI_ERR_COUNT if that or their size overflows.
  Result<Footprint> footprint(Count count) const;

  Count size = 0;
  Count lower_bound = 0;
  Count extent = 0;
  Count true_lower_bound = 0;
  Count true_extent = 0;
  bool committed = false;
  // One element is `size` bytes in a row, in packed order, from `true_lower_bound` on.
  bool gapless = false;
  // These two describe predefined types only: ask `basic`.
  Representation representation = Representation::uint8;
  Family family = Family::other;
  // The one predefined type that all of this type is made of, or null. A pair type counts as one.
  Datatype* basic = nullptr;
  std::unique_ptr<Attachment> attributes;
  std::unique_ptr<Attachment> description;  // Its name, and the call that made it.

  // The type map: `repeats` copies of `blocks`, `stride` bytes apart. See derived.hpp.
  std::span<const Block> blocks;
  Count repeats = 1;
  Count stride = 0;
  Count primitives = 0;     // What MPI_Get_elements counts in one element.
  Count external_size = 0;  // In the external32 representation.
  std::uint16_t alignment = 1;
  std::uint16_t nesting = 0;
  // Each bound was set by hand, here or in a part. Only MPI_LB and MPI_UB set one alone.
  bool lower_bound_set = false;
  bool upper_bound_set = false;

  // The committed form, whose last step is the whole element. See layout.hpp.
  std::span<const Step> steps;

 private:
  void visit_runs(Count offset, Count bytes, void* state, void (*visit)(void*, Count, Count)) const;
  void visit_rectangles(Count offset, Count bytes, void* state,
                        void (*visit)(void*, const Rectangle&)) const;
};

// An address in a GPU's memory among those of a `Data`, or null. The driver must have been found.
const std::byte* find_gpu_memory(std::byte* base, Datatype* layout, Count bytes);

// A buffer, seen as the bytes of its packed form.
struct Data {
  std::byte* base = nullptr;
  Datatype* layout = nullptr;  // Null when the bytes are in a row.
  Count bytes = 0;
  bool on_gpu = false;  // Then only core/staging may touch it.

  // In host memory.
  static Data raw(const void* base, Count bytes) {
    return {static_cast<std::byte*>(const_cast<void*>(base)), nullptr, bytes};
  }
  // A program's buffer, in any kind of memory.
  static Data of(const void* base, Count count, Datatype& type) {
    Data data = in_host_memory(base, count, type);
    if (gpu::driver()) [[unlikely]]
      data.on_gpu = find_gpu_memory(data.base, data.layout, data.bytes) != nullptr;
    return data;
  }
  static Data in_host_memory(const void* base, Count count, Datatype& type) {
    Data data = raw(base, count * type.size);
    if (type.is_in_a_row(count)) {
      data.base =
          reinterpret_cast<std::byte*>(reinterpret_cast<Count>(base) + type.true_lower_bound);
    } else {
      data.layout = &type;
    }
    return data;
  }

  // Whether the CPU finds the packed form at `base`.
  bool is_plain() const { return !layout && !on_gpu; }

  void read(Count offset, Count size, std::byte* to) const {
    BULKHEAD_CHECK(!on_gpu);
    if (size == 0) return;
    if (layout) return layout->pack(base, offset, size, to);
    copy_bytes(to, base + offset, size);
  }
  void write(Count offset, Count size, const std::byte* from) const {
    BULKHEAD_CHECK(!on_gpu);
    if (size == 0) return;
    if (layout) return layout->unpack(base, offset, size, from);
    const Count skew = reinterpret_cast<Count>(base) + offset - reinterpret_cast<Count>(from);
    if (size >= Tuning::bypass_piece_from && outgrows_cache(bytes, skew % 64 != 0)) {
      return copy_past_cache(base + offset, from, size);
    }
    copy_bytes(base + offset, from, size);
  }
};

// Copies `bytes` between packed forms, from the given offset of each on. Does not allocate.
void copy_data(const Data& from, Count from_offset, const Data& to, Count to_offset, Count bytes);
inline void copy_data(const Data& from, const Data& to, Count bytes) {
  copy_data(from, 0, to, 0, bytes);
}

}  // namespace bulkhead
