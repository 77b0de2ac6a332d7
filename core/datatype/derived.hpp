// Types that are made of other types.
#pragma once

#include <vector>

#include "core/datatype/layout.hpp"

namespace bulkhead {

// `length` consecutive elements of `type`, from byte `displacement` on.
struct Block {
  Count displacement = 0;
  Count length = 0;
  Ref<Datatype> type;
};

// The makers refuse a size or bound that overflows (MPI_ERR_VALUE_TOO_LARGE) and nesting past the
// limit (MPI_ERR_TYPE). No length or count may be negative. All may throw.
class DerivedDatatype : public Datatype {
 public:
  using Made = Result<Ref<DerivedDatatype>>;

  // `repeats` copies of `blocks`, `stride` bytes apart.
  static Made of_blocks(std::vector<Block> blocks, Count repeats = 1, Count stride = 0);
  static Made of_block(Block block, Count repeats = 1, Count stride = 0);

  // These two are only for before the type is committed or made a part of another.
  Status nest_above(const Datatype& part);
  Status set_bounds(Count new_lower_bound, Count new_extent);

  void commit();

 private:
  Status measure(Count new_repeats, Count new_stride);

  // Most types have one block and one step, and need no allocation for them.
  Block only_block_;
  std::vector<Block> own_blocks_;
  Step only_step_;
  std::vector<Step> own_steps_;
};

[[gnu::cold]] Status type_too_large();

// The number of primitive values in the first `bytes` of consecutive elements, or -1 if those
// bytes end inside a value.
Count primitives_in(const Datatype& type, Count bytes);
// The packed size of the first `primitives` values of consecutive elements, or -1 on overflow.
Count bytes_of_primitives(const Datatype& type, Count primitives);

}  // namespace bulkhead
