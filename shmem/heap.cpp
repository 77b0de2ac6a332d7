#include "shmem/heap.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "core/remote/fork_copy.hpp"

namespace bulkhead::shmem {
namespace {

constexpr Count heap_granule = 64;
constexpr Count largest_alignment = Count{1} << 30;

Count rounded_up(Count value, Count unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

Heap::~Heap() {
  if (!reservation_) return;
  remote::stop_copying_at_fork(base_);
  // The static data keeps the segment alive, so unmapping would not free these pages.
  if (backed_ > 0) madvise(base_, bytes_, MADV_REMOVE);
  munmap(reservation_, bytes_ + alignment_);
}

Status Heap::open(remote::Region& region, Count offset, Count bytes) {
  region_ = &region;
  offset_ = offset;
  bytes_ = bytes;
  alignment_ = std::min(static_cast<Count>(std::bit_ceil<std::uint64_t>(bytes)), largest_alignment);
  void* space = mmap(nullptr, bytes + alignment_, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (space == MAP_FAILED) return fail(MPI_ERR_NO_MEM, "there is not enough address space");
  reservation_ = space;
  base_ = reinterpret_cast<std::byte*>(rounded_up(reinterpret_cast<Count>(space), alignment_));
  BULKHEAD_TRY(region.segments.map_over(base_, offset, bytes));
  madvise(base_, bytes, MADV_DONTDUMP);
  return {};
}

auto Heap::first_from(Count start) const -> std::vector<Block>::const_iterator {
  return std::lower_bound(blocks_.begin(), blocks_.end(), start,
                          [](const Block& block, Count value) { return block.start < value; });
}

Count Heap::find_room(std::size_t bytes, std::size_t alignment) const {
  if (bytes > static_cast<std::size_t>(bytes_) || !std::has_single_bit(alignment) ||
      alignment > static_cast<std::size_t>(alignment_)) {
    return no_room;
  }
  const Count unit = std::max(static_cast<Count>(alignment), heap_granule);
  const auto wanted = static_cast<Count>(bytes);
  const Count top = blocks_.empty() ? 0 : blocks_.back().start + blocks_.back().bytes;
  if (rounded_up(top, heap_granule) - used_ >= wanted) {
    Count start = 0;
    for (const Block& block : blocks_) {
      if (start + wanted <= block.start) return start;
      start = rounded_up(block.start + block.bytes, unit);
    }
  }
  const Count start = rounded_up(top, unit);
  return start + wanted <= bytes_ ? start : no_room;
}

bool Heap::can_resize(Count block, std::size_t bytes) const {
  const auto next = first_from(block + 1);
  return bytes <= static_cast<std::size_t>((next == blocks_.end() ? bytes_ : next->start) - block);
}

Count Heap::backing_for(Count end) const {
  return std::min(rounded_up(end, Tuning::shmem_heap_step), bytes_);
}

Status Heap::prepare(Count end) {
  if (blocks_.size() == blocks_.capacity()) blocks_.reserve(2 * blocks_.size() + 16);
  const Count more = backing_for(end) - backed_;
  if (more <= 0) return {};
  BULKHEAD_TRY(region_->segments.back(offset_ + backed_, more));
  const std::span memory(base_, static_cast<std::size_t>(backed_ + more));
  // A key pins all that it opens, so none opens what is not backed.
  region_->keys.allow(offset_, memory);
  remote::copy_at_fork({memory.data(), memory.size()});
  madvise(base_ + backed_, more, MADV_DODUMP);
  backed_ += more;
  return {};
}

void Heap::record(Count block, Count bytes) {
  auto position = first_from(block);
  if (position != blocks_.end() && position->start == block) {
    used_ -= rounded_up(position->bytes, heap_granule);
    position = blocks_.erase(position);
  }
  if (bytes == 0) return;
  blocks_.insert(position, {block, bytes});
  used_ += rounded_up(bytes, heap_granule);
}

Count Heap::size_of(Count block) const {
  const auto position = first_from(block);
  return position != blocks_.end() && position->start == block ? position->bytes : 0;
}

}  // namespace bulkhead::shmem
