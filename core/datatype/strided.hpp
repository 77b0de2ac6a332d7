// Packs and unpacks evenly spaced blocks with wide vectors, for the shapes where those are faster.
#pragma once

#include "core/datatype/kernels.hpp"

namespace bulkhead {

struct StridedBlocks {
  std::byte* first;
  Count count;
  Count stride;
  Count size;
};

// Copies some of the blocks at the front, possibly none, and gives how many. It neither reads nor
// writes the gaps. `width` must be supported.
Count copy_strided(const StridedBlocks& blocks, std::byte* packed, bool packing, VectorWidth width);

}  // namespace bulkhead
