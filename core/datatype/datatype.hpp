#pragma once

#include <cstddef>
#include <cstring>
#include <memory>

#include "core/base/object.hpp"

namespace bulkhead {

class Datatype : public Object {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::datatype;

  Datatype() : Object(object_kind) {}

  // Copy `bytes` of the packed form, from any byte `offset` on, of consecutive elements at `base`.
  // Neither allocates.
  void pack(const std::byte* base, Count offset, Count bytes, std::byte* packed) const;
  void unpack(std::byte* base, Count offset, Count bytes, const std::byte* packed) const;

  Count size = 0;
  Count lower_bound = 0;
  Count extent = 0;
  Count true_lower_bound = 0;
  Count true_extent = 0;
  bool committed = false;
  // One element is `size` bytes in a row, in packed order, from `true_lower_bound` on.
  bool gapless = false;
  std::unique_ptr<Attachment> attributes;
};

// A buffer, seen as the bytes of its packed form.
struct Data {
  std::byte* base = nullptr;
  Datatype* layout = nullptr;  // Null when the bytes are in a row.
  Count bytes = 0;

  static Data raw(const void* base, Count bytes) {
    return {static_cast<std::byte*>(const_cast<void*>(base)), nullptr, bytes};
  }
  static Data of(const void* base, Count count, Datatype& type) {
    Data data = raw(base, count * type.size);
    if (type.gapless && (count <= 1 || type.extent == type.size)) {
      data.base =
          reinterpret_cast<std::byte*>(reinterpret_cast<Count>(base) + type.true_lower_bound);
    } else {
      data.layout = &type;
    }
    return data;
  }

  void read(Count offset, Count size, std::byte* to) const {
    if (size == 0) return;
    if (layout) return layout->pack(base, offset, size, to);
    std::memcpy(to, base + offset, size);
  }
  void write(Count offset, Count size, const std::byte* from) const {
    if (size == 0) return;
    if (layout) return layout->unpack(base, offset, size, from);
    std::memcpy(base + offset, from, size);
  }
};

}  // namespace bulkhead
