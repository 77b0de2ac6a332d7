// The loops behind the predefined operations.
#pragma once

#include "core/datatype/operation.hpp"

namespace bulkhead {

// Every width gives the same results.
enum class VectorWidth : std::uint8_t { portable, avx2, avx512 };

VectorWidth widest_vectors();

// Null where the operation has no meaning for the representation. `width` must be supported.
ReductionKernel find_kernel(Operation::Code code, Representation representation, VectorWidth width);

}  // namespace bulkhead
