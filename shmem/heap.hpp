// The symmetric heap. Its choices depend only on the calls made, so all PEs make the same ones.
#pragma once

#include <vector>

#include "core/remote/region.hpp"

namespace bulkhead::shmem {

class Heap {
 public:
  static constexpr Count no_room = -1;

  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  // Takes `bytes` of the own segment's memory from `offset` on. Both are whole pages.
  Status open(remote::Region& region, Count offset, Count bytes);

  std::byte* base() const { return base_; }
  Count offset() const { return offset_; }
  Count bytes() const { return bytes_; }

  // The rest counts from `base`. A block is first found, then prepared, and then recorded.
  Count find_room(std::size_t bytes, std::size_t alignment) const;
  bool can_resize(Count block, std::size_t bytes) const;
  // How much of the heap `prepare` leaves backed, at least.
  Count backing_for(Count end) const;
  // Puts memory behind all below `end`, and sees that the next `record` cannot fail. May throw.
  Status prepare(Count end);
  // A size of 0 frees the block.
  void record(Count block, Count bytes);
  // 0 unless a block starts there.
  Count size_of(Count block) const;

 private:
  struct Block {
    Count start;
    Count bytes;
  };

  std::vector<Block>::const_iterator first_from(Count start) const;

  remote::Region* region_ = nullptr;
  void* reservation_ = nullptr;
  std::byte* base_ = nullptr;
  Count offset_ = 0;
  Count bytes_ = 0;
  Count alignment_ = 0;  // Of `base_`, on every PE.
  Count backed_ = 0;
  Count used_ = 0;
  std::vector<Block> blocks_;  // In order. Kept apart, where no stray put can reach it.
};

}  // namespace bulkhead::shmem
