#include "collectives/scratch.hpp"

#include <algorithm>
#include <cstdint>

namespace bulkhead {

std::byte* Scratch::take(Count bytes) {
  constexpr Count alignment = 64;
  constexpr Count smallest_block = 512;
  bytes = (bytes + alignment - 1) / alignment * alignment;
  if (!block_ || bytes > capacity_ - used_) {
    const Count capacity = std::max({bytes, smallest_block, expected_ - taken_});
    std::unique_ptr<std::byte[]> block(new std::byte[capacity + alignment]);
    if (block_) outgrown_.push_back(std::move(block_));
    block_ = std::move(block);
    capacity_ = capacity;
    used_ = 0;
  }
  const auto padding = -reinterpret_cast<std::uintptr_t>(block_.get()) % alignment;
  std::byte* taken = block_.get() + padding + used_;
  used_ += bytes;
  taken_ += bytes;
  return taken;
}

void Scratch::reset(Count kept_bytes) {
  if (!outgrown_.empty() || capacity_ > kept_bytes) {
    outgrown_.clear();
    block_.reset();
    capacity_ = 0;
    expected_ = taken_ <= kept_bytes ? taken_ : 0;
  }
  used_ = taken_ = 0;
}

}  // namespace bulkhead
