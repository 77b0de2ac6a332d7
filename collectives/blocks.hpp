#pragma once

#include "core/datatype/datatype.hpp"

namespace bulkhead {

// A buffer with one block for each rank. It borrows its arrays until the plan has been filled.
class Blocks {
 public:
  Blocks() = default;

  // `count` elements each, one block after another.
  static Blocks even(const void* base, Count count, Datatype& type) {
    return {base, &type, count, nullptr, nullptr, nullptr};
  }
  static Blocks even_bytes(const void* base, Count bytes) {
    return even(base, bytes, Datatype::named(MPI_BYTE));
  }
  // Displacements count extents of the type.
  static Blocks varied(const void* base, const Count* counts, const Count* displacements,
                       Datatype& type) {
    return {base, &type, 0, counts, displacements, nullptr};
  }
  static Blocks varied_bytes(const void* base, const Count* bytes, const Count* displacements) {
    return varied(base, bytes, displacements, Datatype::named(MPI_BYTE));
  }
  // Displacements count bytes. The type of an empty block may be null.
  static Blocks mixed(const void* base, const Count* counts, const Count* displacements,
                      Datatype* const* types) {
    return {base, nullptr, 0, counts, displacements, types};
  }

  Data operator[](int rank) const {
    if (is_even()) return run(rank, 1);
    if (counts_[rank] == 0) return {};
    if (types_) return Data::of(at(displacements_[rank]), counts_[rank], *types_[rank]);
    return Data::of(at(displacements_[rank] * type_->extent), counts_[rank], *type_);
  }

  // The same blocks in another buffer.
  Blocks moved_to(const void* base) const {
    return {base, type_, count_, counts_, displacements_, types_};
  }

  bool is_even() const { return counts_ == nullptr; }
  // These two are for even blocks only.
  Count block_bytes() const { return count_ * type_->size; }
  Data run(int first, int blocks) const {
    return Data::of(at(first * count_ * type_->extent), blocks * count_, *type_);
  }

 private:
  Blocks(const void* base, Datatype* type, Count count, const Count* counts,
         const Count* displacements, Datatype* const* types)
      : base_(reinterpret_cast<Count>(base)),
        type_(type),
        count_(count),
        counts_(counts),
        displacements_(displacements),
        types_(types) {}

  // Integer arithmetic, since the base may be MPI_BOTTOM.
  const void* at(Count offset) const { return reinterpret_cast<const void*>(base_ + offset); }

  Count base_ = 0;
  Datatype* type_ = nullptr;
  Count count_ = 0;
  const Count* counts_ = nullptr;
  const Count* displacements_ = nullptr;
  Datatype* const* types_ = nullptr;
};

}  // namespace bulkhead
