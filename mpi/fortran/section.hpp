// An array section. MPI sees it as the contiguous buffer that its elements would fill in order.
#pragma once

#include "mpi/fortran/convert.hpp"
#include "mpi/fortran/descriptor.hpp"

namespace bulkhead::fortran {

class Section {
 public:
  explicit Section(const Descriptor& descriptor);

  bool is_contiguous() const { return rank_ == 0; }
  const char* first() const { return first_; }
  MPI_Count bytes() const { return bytes_; }

  // Each gives a committed type that reaches the same items in place, or MPI_DATATYPE_NULL. The
  // items have no gaps, and `item_bytes` is their size.
  MPI_Datatype type_for(MPI_Count items, MPI_Datatype item, MPI_Count item_bytes) const;
  // Its extent leads to the next `items` items.
  MPI_Datatype repeatable_type_for(MPI_Count items, MPI_Datatype item, MPI_Count item_bytes) const;

  void gather(char* to) const;
  // With `before`, only the bytes that differ from it: other operations may own the rest.
  void scatter(const char* from, const char* before) const;

 private:
  // Calls `visit(run, offset)` with each run's address and its place in the contiguous buffer.
  template <class Visit>
  void for_each_run(Visit visit) const;

  char* first_;
  MPI_Count bytes_;
  MPI_Count run_bytes_;  // Of the pieces that are contiguous.
  int rank_ = 0;         // The dimensions that repeat them.
  MPI_Count extents_[highest_rank];
  MPI_Count steps_[highest_rank];
};

// A contiguous copy of a section.
class Staging {
 public:
  // Null if memory is short. Freed with `free`. `may_be_shared`: others may write to the rest of
  // the section meanwhile.
  static Staging* make(const Section& section, bool is_written, bool may_be_shared);

  char* buffer() { return reinterpret_cast<char*>(this + 1); }
  void copy_in();
  void copy_out();

 private:
  Staging(const Section& section, bool is_written, bool keeps_original)
      : section_(section), is_written_(is_written), keeps_original_(keeps_original) {}

  char* original() { return keeps_original_ ? buffer() + section_.bytes() : nullptr; }

  alignas(std::max_align_t) Section section_;
  bool is_written_;
  bool keeps_original_;
};

}  // namespace bulkhead::fortran
