#include "mpi/fortran/descriptor.hpp"

namespace bulkhead::fortran {

Redescribed::Redescribed(const InteroperableDescriptor* from) {
  // The two forms number the types alike, except that they swap characters and derived types.
  constexpr int derived = 5;
  constexpr int character = 6;
  const int category = from->type & 0xff;
  first = from->first;
  offset = 0;
  element_bytes = span = from->element_bytes;
  version = attribute = 0;
  rank = from->rank;
  type = static_cast<signed char>(category < derived ? category
                                                     : (category == derived ? character : derived));
  for (int index = 0; index < rank; ++index) {
    if (span == 0 || from->dimensions[index].step % span != 0) span = 1;
  }
  for (int index = 0; index < rank; ++index) {
    dimensions[index] = {from->dimensions[index].step / span, 1, from->dimensions[index].extent};
    offset -= dimensions[index].stride;
  }
}

}  // namespace bulkhead::fortran
