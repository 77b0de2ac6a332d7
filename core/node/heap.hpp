// Small blocks of the node segment, which every rank of the machine can read and write. A block
// stays mapped, and readable, after its owner has died or freed it.
#pragma once

#include <memory>

#include "core/base/block_allocator.hpp"
#include "core/node/segment.hpp"

namespace bulkhead {

class NodeHeap {
 public:
  explicit NodeHeap(const NodeSegment& segment) : segment_(&segment) {}

  // Zeroed and aligned to 128 bytes. Gives 0 when this rank's share, or the machine's memory, is
  // used up.
  NodeOffset allocate(std::size_t bytes);
  // The caller must know that no living peer will use the block again.
  void free(NodeOffset block, std::size_t bytes);

 private:
  const NodeSegment* segment_;
  std::unique_ptr<BlockAllocator::Record[]> records_;  // Made on first use.
  BlockAllocator blocks_;
  std::size_t used_ = 0;  // Up to here the heap has pages behind it. From here on it is still zero.
};

}  // namespace bulkhead
