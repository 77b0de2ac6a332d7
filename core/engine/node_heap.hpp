// Small blocks of memory that every process on our node board can read and write. The whole heap
// stays mapped, and readable, after a block's owner has died or freed it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/engine/peer.hpp"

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

// After storing something that a peer on the board may be waiting for. One load if it is awake.
void wake(const Peer& peer);

// True when the processes on this machine outnumber the cores that they may use.
bool node_is_crowded();
// True when the settings let processes on the board talk through shared memory.
bool shared_memory_allowed();

}  // namespace bulkhead
