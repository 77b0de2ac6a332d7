#include "mpi/datatype/description.hpp"
#include "mpi/environment/attributes.hpp"

namespace bulkhead {

Status Recipe::deliver(DerivedDatatype::Made made, Ref<Datatype>& newtype) {
  if (!made) return made.status();
  DerivedDatatype& type = **made;
  // The record holds parts that an empty type's map leaves out, and they nest too.
  for (const Ref<Datatype>& part : description_->types) {
    BULKHEAD_TRY(type.nest_above(*part));
  }
  type.description = std::move(description_);
  newtype = std::move(*made);
  return {};
}

namespace {

Status check_block_length(Count length) {
  return check_not_negative(length, "a block length", MPI_ERR_ARG);
}

DerivedDatatype::Made make_vector(Count count, Count length, Count stride, Count unit,
                                  Datatype& part) {
  BULKHEAD_TRY(check_block_length(length));
  Count stride_bytes = 0;
  if (count > 1 && __builtin_mul_overflow(stride, unit, &stride_bytes)) return type_too_large();
  return DerivedDatatype::of_block({0, length, retain(part)}, count, stride_bytes);
}

// `describe(index)` gives a block whose displacement is in multiples of `unit` bytes.
template <class Describe>
DerivedDatatype::Made make_list(Count count, Count unit, Describe describe) {
  std::vector<Block> blocks;
  blocks.reserve(count);
  for (Count index = 0; index < count; ++index) {
    Block block = describe(index);
    BULKHEAD_TRY(check_block_length(block.length));
    if (block.length == 0) continue;
    if (__builtin_mul_overflow(block.displacement, unit, &block.displacement)) {
      return type_too_large();
    }
    blocks.push_back(std::move(block));
  }
  return DerivedDatatype::of_blocks(std::move(blocks));
}

DerivedDatatype::Made make_indexed(Integers lengths, Integers displacements, Count unit,
                                   Datatype& part) {
  return make_list(displacements.size(), unit, [&](Count index) {
    return Block{displacements[index], lengths[index], retain(part)};
  });
}

DerivedDatatype::Made make_indexed(Count length, Integers displacements, Count unit,
                                   Datatype& part) {
  BULKHEAD_TRY(check_block_length(length));
  return make_list(displacements.size(), unit, [&](Count index) {
    return Block{displacements[index], length, retain(part)};
  });
}

}  // namespace

namespace api {

Status type_contiguous(Count count, Datatype& oldtype, Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_CONTIGUOUS, large);
  recipe.count(count).type(oldtype);
  return recipe.deliver(DerivedDatatype::of_block({0, count, retain(oldtype)}), newtype);
}

Status type_vector(Count count, Count blocklength, Count stride, Datatype& oldtype,
                   Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_VECTOR, large);
  recipe.count(count).count(blocklength).count(stride).type(oldtype);
  return recipe.deliver(make_vector(count, blocklength, stride, oldtype.extent, oldtype), newtype);
}

Status type_create_hvector(Count count, Count blocklength, Count stride, Datatype& oldtype,
                           Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_HVECTOR, large);
  recipe.count(count).count(blocklength).address(stride).type(oldtype);
  return recipe.deliver(make_vector(count, blocklength, stride, 1, oldtype), newtype);
}

Status type_indexed(Count count, Integers lengths, Integers displacements, Datatype& oldtype,
                    Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_INDEXED, large);
  recipe.count(count).counts(lengths).counts(displacements).type(oldtype);
  return recipe.deliver(make_indexed(lengths, displacements, oldtype.extent, oldtype), newtype);
}

Status type_create_hindexed(Count count, Integers lengths, Integers displacements,
                            Datatype& oldtype, Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_HINDEXED, large);
  recipe.count(count).counts(lengths).addresses(displacements).type(oldtype);
  return recipe.deliver(make_indexed(lengths, displacements, 1, oldtype), newtype);
}

Status type_create_indexed_block(Count count, Count blocklength, Integers displacements,
                                 Datatype& oldtype, Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_INDEXED_BLOCK, large);
  recipe.count(count).count(blocklength).counts(displacements).type(oldtype);
  return recipe.deliver(make_indexed(blocklength, displacements, oldtype.extent, oldtype), newtype);
}

Status type_create_hindexed_block(Count count, Count blocklength, Integers displacements,
                                  Datatype& oldtype, Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_HINDEXED_BLOCK, large);
  recipe.count(count).count(blocklength).addresses(displacements).type(oldtype);
  return recipe.deliver(make_indexed(blocklength, displacements, 1, oldtype), newtype);
}

Status type_create_struct(Count count, Integers lengths, Integers displacements,
                          Handles<Datatype> types, Ref<Datatype>& newtype, bool large) {
  Recipe recipe(MPI_COMBINER_STRUCT, large);
  recipe.count(count).counts(lengths).addresses(displacements);
  for (Count index = 0; index < count; ++index) recipe.type(*types[index]);
  const auto member = [&](Count index) {
    return Block{displacements[index], lengths[index], retain(types[index])};
  };
  return recipe.deliver(make_list(count, 1, member), newtype);
}

Status type_create_resized(Datatype& oldtype, Count lb, Count extent, Ref<Datatype>& newtype,
                           bool large) {
  Recipe recipe(MPI_COMBINER_RESIZED, large);
  recipe.address(lb).address(extent).type(oldtype);
  DerivedDatatype::Made made = DerivedDatatype::of_block({0, 1, retain(oldtype)});
  if (made) BULKHEAD_TRY((*made)->set_bounds(lb, extent));
  return recipe.deliver(std::move(made), newtype);
}

Status type_dup(Datatype& oldtype, Ref<Datatype>& newtype) {
  DerivedDatatype::Made made = DerivedDatatype::of_block({0, 1, retain(oldtype)});
  if (made && oldtype.committed) (*made)->commit();
  BULKHEAD_TRY(Recipe(MPI_COMBINER_DUP).type(oldtype).deliver(std::move(made), newtype));
  return copy_attributes(oldtype, *newtype);
}

}  // namespace api
}  // namespace bulkhead
