// Small blocks of memory that every process on our node board can read and write. The whole heap
// stays mapped, and readable, after a block's owner has died or freed it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bulkhead {

// The same number means the same block in every process on the board. 0 is none.
using NodeOffset = std::uint64_t;

// Zeroed and aligned to 128 bytes. Gives 0 when this process's share (4 or 16 MiB) or the machine's
// memory is used up.
NodeOffset allocate_on_node(std::size_t bytes);
// The caller must know that no living peer will use the block again.
void free_on_node(NodeOffset block, std::size_t bytes);
std::byte* node_address(NodeOffset block);
// Forgets all blocks, as the board closes.
void reset_node_heap();

}  // namespace bulkhead
