// What the layers above the engine may ask of the node board.
#pragma once

#include "core/engine/peer.hpp"

namespace bulkhead {

// After storing something that a peer on the board may be waiting for. One load if it is awake.
void wake(const Peer& peer);

// True when the processes on this machine outnumber the cores that they may use.
bool node_is_crowded();
int node_cores();
// True when the settings let processes on the board talk through shared memory.
bool shared_memory_allowed();

}  // namespace bulkhead
