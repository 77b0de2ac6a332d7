#include "core/node/heap.hpp"

#include <cstring>
#include <new>

#include "core/base/checks.hpp"

namespace bulkhead {

NodeOffset NodeHeap::allocate(std::size_t bytes) {
  if (!records_) {
    constexpr std::size_t unit = 128;
    const std::size_t units = segment_->heap_bytes() / unit;
    records_.reset(new (std::nothrow) BlockAllocator::Record[units]);
    if (records_) blocks_ = BlockAllocator({records_.get(), units}, unit);
  }
  const std::optional<std::size_t> offset = blocks_.allocate(bytes);
  if (!offset) return 0;
  const NodeOffset heap = segment_->heap_offset();
  const std::size_t size = blocks_.size_of(*offset);
  if (*offset < used_) {
    std::memset(segment_->address_of(heap + *offset), 0, size);
  } else if (segment_->memory().back(heap + used_, *offset + size - used_).ok()) {
    used_ = *offset + size;
  } else {
    blocks_.free(*offset);
    return 0;
  }
  return heap + *offset;
}

void NodeHeap::free(NodeOffset block, std::size_t bytes) {
  if (block == 0 || !segment_->is_open()) return;
  BULKHEAD_CHECK(bytes <= blocks_.size_of(block - segment_->heap_offset()));
  blocks_.free(block - segment_->heap_offset());
}

}  // namespace bulkhead
