// Under a control group's limit an allocation succeeds, and the kernel kills a process once the
// pages are touched. So large blocks are checked against the memory that is left.
#pragma once

#include <cstddef>

namespace bulkhead {

// Turns the checks on. So many processes may be allocating from that memory at the same time.
void check_large_allocations(int sharers);

[[gnu::noinline]] bool large_block_fits(void* block, std::size_t bytes) noexcept;

// For a block that was just allocated, whose contents it may change. Where memory is tight it puts
// pages behind the block, so that the next check, here or in another process, counts them.
inline bool block_fits(void* block, std::size_t bytes) noexcept {
  constexpr std::size_t largest_unchecked = std::size_t{256} << 10;
  return bytes <= largest_unchecked || large_block_fits(block, bytes);
}

}  // namespace bulkhead
