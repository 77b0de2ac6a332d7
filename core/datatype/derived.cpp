#include "core/datatype/derived.hpp"

#include "core/datatype/footprint.hpp"

namespace bulkhead {
namespace {

// Converts a prefix of consecutive elements from one measure to another; -1 if it cannot.
Count convert_prefix(const Datatype& type, Count amount, Count Datatype::*from,
                     Count Datatype::*to) {
  if (type.*from == 0) return 0;
  CheckedArithmetic math;
  Count result = math.multiply(amount / (type.*from), type.*to);
  amount %= type.*from;
  if (amount > 0) {
    if (type.blocks.empty()) return -1;
    const Count per_repeat = type.*from / type.repeats;
    result = math.add(result, amount / per_repeat * (type.*to / type.repeats));
    amount %= per_repeat;
    for (const Block& block : type.blocks) {
      const Datatype& part = *block.type;
      const Count whole = block.length * (part.*from);
      if (amount < whole) {
        const Count rest = convert_prefix(part, amount, from, to);
        if (rest < 0) return -1;
        result = math.add(result, rest);
        break;
      }
      amount -= whole;
      result = math.add(result, block.length * (part.*to));
    }
  }
  return math.overflowed() ? -1 : result;
}

// The candidates for one of a type's bounds. Those set by hand override all others.
struct BoundCandidates {
  void include(Footprint bounds, bool by_hand, bool has_data) {
    if (by_hand || has_data) (by_hand ? set : natural).include(bounds);
  }
  const FootprintUnion& chosen() const { return set.empty ? natural : set; }

  FootprintUnion natural;
  FootprintUnion set;
};

}  // namespace

Status type_too_large() {
  return fail(MPI_ERR_VALUE_TOO_LARGE, "the datatype's size or bounds do not fit in 64 bits");
}

Status DerivedDatatype::nest_above(const Datatype& part) {
  if (part.nesting >= max_nesting) {
    return fail(MPI_ERR_TYPE, "datatypes nest at most %d deep", max_nesting);
  }
  nesting = std::max<std::uint16_t>(nesting, part.nesting + 1);
  return {};
}

DerivedDatatype::Made DerivedDatatype::of_blocks(std::vector<Block> blocks, Count repeats,
                                                 Count stride) {
  Ref<DerivedDatatype> type = make<DerivedDatatype>();
  if (repeats > 0) type->own_blocks_ = std::move(blocks);
  type->blocks = type->own_blocks_;
  BULKHEAD_TRY(type->measure(repeats, stride));
  return type;
}

DerivedDatatype::Made DerivedDatatype::of_block(Block block, Count repeats, Count stride) {
  if (repeats == 0) return of_blocks({}, repeats, stride);
  Ref<DerivedDatatype> type = Ref<DerivedDatatype>::adopt(new DerivedDatatype);
  type->only_block_ = std::move(block);
  type->blocks = {&type->only_block_, 1};
  BULKHEAD_TRY(type->measure(repeats, stride));
  return type;
}

[[gnu::flatten]] Status DerivedDatatype::measure(Count new_repeats, Count new_stride) {
  repeats = std::max<Count>(new_repeats, 1);
  stride = new_stride;
  CheckedArithmetic math;
  FootprintUnion data;
  BoundCandidates lower;
  BoundCandidates upper;
  bool mixed = false;
  gapless = true;

  for (const Block& block : blocks) {
    const Datatype& part = *block.type;
    BULKHEAD_TRY(nest_above(part));
    if (block.length == 0 || (part.size == 0 && !part.lower_bound_set && !part.upper_bound_set))
      continue;

    const auto place = [&](Count low, Count length) {
      return spread({low, low + length}, block.displacement, block.length, part.extent, math);
    };
    const Footprint bounds = place(part.lower_bound, part.extent);
    lower.include(bounds, part.lower_bound_set, part.size > 0);
    upper.include(bounds, part.upper_bound_set, part.size > 0);
    if (part.size == 0) continue;

    const Footprint touched = place(part.true_lower_bound, part.true_extent);
    gapless = gapless && part.gapless && (block.length == 1 || part.extent == part.size) &&
              (data.empty || data.all.high == touched.low);
    mixed = mixed || (!data.empty && basic != part.basic);
    basic = mixed ? nullptr : part.basic;
    data.include(touched);
    size = math.add(size, math.multiply(block.length, part.size));
    primitives = math.add(primitives, math.multiply(block.length, part.primitives));
    external_size = math.add(external_size, math.multiply(block.length, part.external_size));
    alignment = std::max(alignment, part.alignment);
  }

  gapless = gapless && (repeats == 1 || size == 0 || stride == size);
  size = math.multiply(size, repeats);
  primitives = math.multiply(primitives, repeats);
  external_size = math.multiply(external_size, repeats);
  if (!data.empty) {
    const Footprint touched = spread(data.all, 0, repeats, stride, math);
    true_lower_bound = touched.low;
    true_extent = math.subtract(touched.high, touched.low);
  }

  const auto repeated = [&](const FootprintUnion& bounds) {
    return bounds.empty ? Footprint{} : spread(bounds.all, 0, repeats, stride, math);
  };
  lower_bound_set = !lower.set.empty;
  upper_bound_set = !upper.set.empty;
  lower_bound = repeated(lower.chosen()).low;
  extent = math.subtract(repeated(upper.chosen()).high, lower_bound);
  // Pads to the alignment, which is a power of two.
  if (!upper_bound_set)
    extent = math.add(extent, (alignment - (extent & (alignment - 1))) & (alignment - 1));
  math.add(lower_bound, extent);
  return math.overflowed() ? type_too_large() : Status{};
}

Status DerivedDatatype::set_bounds(Count new_lower_bound, Count new_extent) {
  if (Count upper = 0; __builtin_add_overflow(new_lower_bound, new_extent, &upper)) {
    return type_too_large();
  }
  lower_bound = new_lower_bound;
  extent = new_extent;
  lower_bound_set = upper_bound_set = true;
  return {};
}

void DerivedDatatype::commit() {
  if (committed) return;
  if (size > 0) {
    std::vector<Step> inner;
    only_step_ = flatten(*this, inner);
    if (!inner.empty()) {
      inner.push_back(only_step_);
      inner.shrink_to_fit();
      own_steps_ = std::move(inner);
    }
    steps = own_steps_.empty() ? std::span(&only_step_, 1) : std::span(own_steps_);
  }
  committed = true;
}

Result<Footprint> Datatype::footprint(Count count) const {
  if (count <= 0 || size == 0) return Footprint{};
  CheckedArithmetic math;
  const Footprint all =
      spread({true_lower_bound, true_lower_bound + true_extent}, 0, count, extent, math);
  math.subtract(all.high, all.low);
  math.multiply(count, size);
  if (math.overflowed()) {
    return fail(MPI_ERR_COUNT, "%lld elements of this datatype do not fit in 64 bits",
                static_cast<long long>(count));
  }
  return all;
}

Count primitives_in(const Datatype& type, Count bytes) {
  return convert_prefix(type, bytes, &Datatype::size, &Datatype::primitives);
}

Count bytes_of_primitives(const Datatype& type, Count primitives) {
  return convert_prefix(type, primitives, &Datatype::primitives, &Datatype::size);
}

}  // namespace bulkhead
