// Frames between the processes on one node board.
#pragma once

#include <memory>

#include "core/engine/transport.hpp"

namespace bulkhead {

// The transport area that each of so many processes needs on the board.
std::size_t shm_area_bytes(int processes);

// With the board open, and before any peer can send. May throw.
Result<std::unique_ptr<Transport>> make_shm_transport();

}  // namespace bulkhead
