// How gfortran describes the TYPE(*), DIMENSION(..) arguments of mpi_f08.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bulkhead::fortran {

inline constexpr int highest_rank = 15;

// Its own form, since version 8. Only `rank` dimensions exist.
struct Descriptor {
  struct Dimension {
    std::ptrdiff_t stride;  // In units of `span`.
    std::ptrdiff_t lower;
    std::ptrdiff_t upper;
  };

  char* first;
  std::ptrdiff_t offset;
  std::ptrdiff_t element_bytes;
  int version;
  signed char rank;
  signed char type;
  short attribute;
  std::ptrdiff_t span;
  Dimension dimensions[highest_rank];
};

// A quick test that most buffers pass. One that fails may still have no gaps.
inline bool is_whole(const Descriptor* buffer) {
  std::ptrdiff_t stride = 1;
  for (int index = 0; index < buffer->rank; ++index) {
    const Descriptor::Dimension& dimension = buffer->dimensions[index];
    if (dimension.stride != stride || buffer->span != buffer->element_bytes) return false;
    stride *= dimension.upper - dimension.lower + 1;
  }
  return true;
}

// The form for BIND(C) procedures.
struct InteroperableDescriptor {
  struct Dimension {
    std::ptrdiff_t lower;
    std::ptrdiff_t extent;
    std::ptrdiff_t step;  // In bytes.
  };

  char* first;
  std::ptrdiff_t element_bytes;
  int version;
  signed char rank;
  signed char attribute;
  std::int16_t type;
  Dimension dimensions[highest_rank];
};

// Unless the procedure is BIND(C), gfortran passes a temporary copy of a section such as
// `particles%x`. So a call that keeps its buffer enters by a BIND(C) name, and goes on to the
// standard's name, which a profiler may replace.
struct Redescribed : Descriptor {
  explicit Redescribed(const InteroperableDescriptor* from);
};

}  // namespace bulkhead::fortran
