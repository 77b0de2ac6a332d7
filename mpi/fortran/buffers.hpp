// The choice buffers of one mpi_f08 call. A section with gaps is passed in place, with a datatype
// made for it, where the call allows that; otherwise as a contiguous copy.
#pragma once

#include "mpi/fortran/pending.hpp"

namespace bulkhead::fortran {

class Buffers {
 public:
  // Until when the library uses them.
  enum Duration { call, request, persistent_request, unknown };
  enum Access : bool { reads, writes };

  Buffers(Caller caller, Duration duration) : caller_(caller), duration_(duration) {}

  // Each gives the address to pass.
  void* contiguous(const Descriptor* buffer);
  void* copied(const Descriptor* buffer, Access access);
  // These may point `count` and `datatype` to other values, which live as long as this object.
  void* typed(const Descriptor* buffer, Access access, int*& count, int*& datatype);
  void* typed(const Descriptor* buffer, Access access, MPI_Count*& count, int*& datatype);
  void* partitioned(const Descriptor* buffer, int partitions, MPI_Count*& count, int*& datatype);

  // One of the two ends the call, and gives its code.
  bool failed() const { return failure_ != MPI_SUCCESS; }
  int refuse();
  int finish(int code, const int* new_request);

 private:
  struct Retyping {
    int datatype;
    int count;
    MPI_Count large_count;
  };

  void* fail(int code, const char* cause);
  void* stage(const Section& section, Access access, bool may_be_shared);
  // The items' size if they have no gaps, else 0. Fails if they do not fit in the section.
  MPI_Count check_items(const Section& section, MPI_Count count, int datatype);
  Retyping& adopt(MPI_Datatype type);
  void* place(const Descriptor& buffer, Access access, MPI_Count count, int*& datatype);
  void release();

  const Caller caller_;
  const Duration duration_;
  int failure_ = MPI_SUCCESS;
  const char* cause_ = nullptr;
  int retyped_ = 0;
  Retyping retypings_[2];
  Pending* copies_ = nullptr;
};

}  // namespace bulkhead::fortran
