#include "mpi/fortran/section.hpp"

#include <cstring>
#include <new>

namespace bulkhead::fortran {
namespace {

// Builds one type from others, which it frees. After a failure every result is null.
class TypeBuilder {
 public:
  TypeBuilder() = default;
  TypeBuilder(const TypeBuilder&) = delete;
  TypeBuilder& operator=(const TypeBuilder&) = delete;
  ~TypeBuilder() {
    while (count_ > 0) PMPI_Type_free(&made_[--count_]);
  }

  template <class Constructor, class... Arguments>
  MPI_Datatype add(Constructor constructor, Arguments... arguments) {
    failed_ = failed_ || constructor(arguments..., &made_[count_]) != MPI_SUCCESS;
    return failed_ ? MPI_DATATYPE_NULL : made_[count_++];
  }

  MPI_Datatype repeat(MPI_Count times, MPI_Count step, MPI_Datatype part) {
    return add(PMPI_Type_create_hvector_c, times, 1, step, part);
  }

  MPI_Datatype take_last() {
    if (failed_ || PMPI_Type_commit(&made_[count_ - 1]) != MPI_SUCCESS) return MPI_DATATYPE_NULL;
    return made_[--count_];
  }

 private:
  MPI_Datatype made_[2 * highest_rank + 3];
  int count_ = 0;
  bool failed_ = false;
};

// A constant size lets the compiler use one move.
void copy_run(char* to, const char* from, MPI_Count bytes) {
  if (bytes == 8) {
    std::memcpy(to, from, 8);
  } else if (bytes == 4) {
    std::memcpy(to, from, 4);
  } else {
    std::memcpy(to, from, bytes);
  }
}

}  // namespace

Section::Section(const Descriptor& descriptor)
    : first_(descriptor.first), bytes_(descriptor.element_bytes), run_bytes_(bytes_) {
  if (!first_) return;  // Not allocated, as where the argument matters only at the root.
  for (int index = 0; index < descriptor.rank; ++index) {
    const Descriptor::Dimension& dimension = descriptor.dimensions[index];
    const MPI_Count extent = dimension.upper - dimension.lower + 1;
    const MPI_Count step =
        dimension.stride * (descriptor.span != 0 ? descriptor.span : descriptor.element_bytes);
    if (extent <= 0 || bytes_ == 0) {  // Empty, or of assumed size.
      rank_ = 0;
      return;
    }
    bytes_ *= extent;
    if (extent == 1) continue;
    if (rank_ == 0 && step == run_bytes_) {
      run_bytes_ *= extent;
    } else if (rank_ > 0 && step == steps_[rank_ - 1] * extents_[rank_ - 1]) {
      extents_[rank_ - 1] *= extent;
    } else {
      extents_[rank_] = extent;
      steps_[rank_++] = step;
    }
  }
}

MPI_Datatype Section::type_for(MPI_Count items, MPI_Datatype item, MPI_Count item_bytes) const {
  if (run_bytes_ % item_bytes != 0) return MPI_DATATYPE_NULL;
  // The items fill some blocks of the last dimension, then some of the one before, and so on.
  TypeBuilder builder;
  MPI_Datatype blocks[highest_rank];
  MPI_Count items_in[highest_rank];
  items_in[0] = run_bytes_ / item_bytes;
  blocks[0] = builder.add(PMPI_Type_contiguous_c, items_in[0], item);
  for (int level = 1; level < rank_; ++level) {
    items_in[level] = items_in[level - 1] * extents_[level - 1];
    blocks[level] = builder.repeat(extents_[level - 1], steps_[level - 1], blocks[level - 1]);
  }
  MPI_Datatype parts[highest_rank + 1];
  MPI_Count lengths[highest_rank + 1];
  MPI_Count places[highest_rank + 1];
  int count = 0;
  MPI_Count place = 0;
  for (int level = rank_ - 1; level >= 0; --level) {
    const MPI_Count whole = items / items_in[level];
    if (whole == 0) continue;
    parts[count] = builder.repeat(whole, steps_[level], blocks[level]);
    lengths[count] = 1;
    places[count++] = place;
    place += whole * steps_[level];
    items %= items_in[level];
  }
  if (count != 1 || items > 0) {
    parts[count] = item;
    lengths[count] = items;
    places[count++] = place;
    builder.add(PMPI_Type_create_struct_c, count, lengths, places, parts);
  }
  return builder.take_last();
}

MPI_Datatype Section::repeatable_type_for(MPI_Count items, MPI_Datatype item,
                                          MPI_Count item_bytes) const {
  const MPI_Count block_bytes = bytes_ / extents_[rank_ - 1];
  if (items * item_bytes % block_bytes != 0) return MPI_DATATYPE_NULL;
  MPI_Datatype once = type_for(items, item, item_bytes);
  if (once == MPI_DATATYPE_NULL) return once;
  TypeBuilder builder;
  builder.add(PMPI_Type_create_resized_c, once, 0,
              items * item_bytes / block_bytes * steps_[rank_ - 1]);
  PMPI_Type_free(&once);
  return builder.take_last();
}

template <class Visit>
void Section::for_each_run(Visit visit) const {
  MPI_Count position[highest_rank] = {};
  char* row = first_;
  for (MPI_Count offset = 0; offset < bytes_;) {
    for (MPI_Count index = 0; index < extents_[0]; ++index, offset += run_bytes_) {
      visit(row + index * steps_[0], offset);
    }
    for (int level = 1; level < rank_; ++level) {
      row += steps_[level];
      if (++position[level] < extents_[level]) break;
      row -= steps_[level] * extents_[level];
      position[level] = 0;
    }
  }
}

void Section::gather(char* to) const {
  for_each_run([&](char* run, MPI_Count offset) { copy_run(to + offset, run, run_bytes_); });
}

void Section::scatter(const char* from, const char* before) const {
  for_each_run([&](char* run, MPI_Count offset) {
    if (!before) return copy_run(run, from + offset, run_bytes_);
    for (MPI_Count byte = 0; byte < run_bytes_; ++byte) {
      if (from[offset + byte] != before[offset + byte]) run[byte] = from[offset + byte];
    }
  });
}

Staging* Staging::make(const Section& section, bool is_written, bool may_be_shared) {
  const bool keeps_original = is_written && may_be_shared;
  void* memory = std::malloc(sizeof(Staging) + section.bytes() * (keeps_original ? 2 : 1));
  return memory ? new (memory) Staging(section, is_written, keeps_original) : nullptr;
}

void Staging::copy_in() {
  section_.gather(buffer());
  if (keeps_original_) std::memcpy(original(), buffer(), section_.bytes());
}

void Staging::copy_out() {
  if (is_written_) section_.scatter(buffer(), original());
}

}  // namespace bulkhead::fortran
