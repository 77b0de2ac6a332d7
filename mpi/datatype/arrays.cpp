// Subarrays and distributed arrays. Each dimension is a type whose extent is one whole row.
#include <algorithm>

#include "core/datatype/checked.hpp"
#include "mpi/datatype/description.hpp"

namespace bulkhead {
namespace {

// The indices chosen in one dimension: `runs` runs of `length`, one every `period` from `first`
// on, and then a shorter one of `rest`.
struct Selection {
  Count size = 0;
  Count first = 0;
  Count length = 0;
  Count runs = 1;
  Count period = 0;
  Count rest = 0;
};

using Selections = SmallVector<Selection, 3>;

DerivedDatatype::Made select_in_row(const Selection& chosen, Datatype& element) {
  CheckedArithmetic math;
  const Count row_extent = math.multiply(chosen.size, element.extent);
  if (math.overflowed()) return type_too_large();
  const Count start = chosen.first * element.extent;
  const Count stride = chosen.period * element.extent;

  DerivedDatatype::Made row =
      DerivedDatatype::of_block({start, chosen.length, retain(element)}, chosen.runs, stride);
  if (row && chosen.rest > 0) {
    row = DerivedDatatype::of_blocks(
        {{0, 1, *row}, {start + chosen.runs * stride, chosen.rest, retain(element)}});
  }
  if (row) BULKHEAD_TRY((*row)->set_bounds(0, row_extent));
  return row;
}

DerivedDatatype::Made select_in_array(const Selections& dimensions, int order, Datatype& element) {
  if (dimensions.empty()) return fail(MPI_ERR_ARG, "ndims must be at least 1");
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) {
    return fail(MPI_ERR_ARG, "order is %d, not MPI_ORDER_C or MPI_ORDER_FORTRAN", order);
  }
  const auto from_innermost = [&](std::size_t index) {
    return dimensions[order == MPI_ORDER_C ? dimensions.size() - 1 - index : index];
  };
  DerivedDatatype::Made array = select_in_row(from_innermost(0), element);
  for (std::size_t next = 1; array && next < dimensions.size(); ++next) {
    array = select_in_row(from_innermost(next), **array);
  }
  return array;
}

// All three distributions deal out blocks in turn; they differ in the block's length.
Result<Count> dealt_length(Count size, int distribution, int argument, int processes) {
  const bool by_default = argument == MPI_DISTRIBUTE_DFLT_DARG;
  if (distribution == MPI_DISTRIBUTE_NONE) {
    if (processes == 1) return size;
    return fail(MPI_ERR_ARG, "a dimension that is not distributed has %d processes", processes);
  }
  if (!by_default && argument < 1) {
    return fail(MPI_ERR_ARG, "a distribution's argument is %d, and must be positive", argument);
  }
  if (distribution == MPI_DISTRIBUTE_CYCLIC) return Count{by_default ? 1 : argument};
  if (distribution != MPI_DISTRIBUTE_BLOCK) {
    return fail(MPI_ERR_ARG, "%d is not a distribution", distribution);
  }
  if (by_default) return (size - 1) / processes + 1;
  if (Count{argument} * processes >= size) return Count{argument};
  return fail(MPI_ERR_ARG, "%d blocks of %d do not cover a dimension of %ld", processes, argument,
              size);
}

Selection deal(Count size, Count length, int processes, int place) {
  const Count whole_blocks = size / length;
  Selection chosen{.size = size, .length = length};
  chosen.runs = whole_blocks / processes + (place < whole_blocks % processes);
  chosen.rest = place == whole_blocks % processes ? size % length : 0;
  // Set only where they are used, so that they lie within the row and cannot overflow.
  const Count pieces = chosen.runs + (chosen.rest > 0);
  if (pieces > 0) chosen.first = place * length;
  if (pieces > 1) chosen.period = processes * length;
  return chosen;
}

}  // namespace

namespace api {

Status type_create_subarray(int ndims, Integers sizes, Integers subsizes, Integers starts,
                            int order, Datatype& oldtype, Ref<Datatype>& newtype, bool large) {
  Selections dimensions;
  for (int axis = 0; axis < ndims; ++axis) {
    const Selection chosen{.size = sizes[axis], .first = starts[axis], .length = subsizes[axis]};
    if (chosen.size < 1 || chosen.length < 0 || chosen.first < 0 ||
        chosen.first > chosen.size - chosen.length) {
      return fail(MPI_ERR_ARG, "in dimension %d, %ld elements from %ld on do not lie within %ld",
                  axis, chosen.length, chosen.first, chosen.size);
    }
    dimensions.push_back(chosen);
  }
  Recipe recipe(MPI_COMBINER_SUBARRAY, large);
  recipe.integer(ndims).counts(sizes).counts(subsizes).counts(starts).integer(order).type(oldtype);
  return recipe.deliver(select_in_array(dimensions, order, oldtype), newtype);
}

Status type_create_darray(int size, int rank, int ndims, Integers gsizes,
                          std::span<const int> distribs, std::span<const int> dargs,
                          std::span<const int> psizes, int order, Datatype& oldtype,
                          Ref<Datatype>& newtype, bool large) {
  if (rank < 0 || rank >= size) return fail(MPI_ERR_RANK, "rank %d is not one of %d", rank, size);
  Selections dimensions;
  int remaining = size;  // The process grid is in C order, whatever the array's.
  for (int axis = 0; axis < ndims; ++axis) {
    const int processes = psizes[axis];
    if (gsizes[axis] < 1 || processes < 1) {
      return fail(MPI_ERR_ARG, "dimension %d has %ld elements and %d processes", axis, gsizes[axis],
                  processes);
    }
    if (remaining % processes != 0 || (axis == ndims - 1 && remaining != processes)) {
      return fail(MPI_ERR_ARG, "the product of array_of_psizes is not %d", size);
    }
    remaining /= processes;
    Result<Count> length = dealt_length(gsizes[axis], distribs[axis], dargs[axis], processes);
    if (!length) return length.status();
    dimensions.push_back(deal(gsizes[axis], *length, processes, rank / remaining % processes));
  }
  Recipe recipe(MPI_COMBINER_DARRAY, large);
  recipe.integer(size).integer(rank).integer(ndims).counts(gsizes);
  recipe.integers(distribs).integers(dargs).integers(psizes).integer(order).type(oldtype);
  return recipe.deliver(select_in_array(dimensions, order, oldtype), newtype);
}

}  // namespace api
}  // namespace bulkhead
