#pragma once

#include "core/datatype/datatype.hpp"

namespace bulkhead {

// Such as "MPI_INT"; "" for a derived type.
const char* standard_name(const Datatype& type);

// The predefined pair of these two types, or null.
Datatype* pair_type(const Datatype& value, const Datatype& index);

}  // namespace bulkhead
