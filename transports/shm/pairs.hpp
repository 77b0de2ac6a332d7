// Shared memory between processes of different jobs on one machine. See pair_link.hpp.
#pragma once

#include "transports/network/network_transport.hpp"

namespace bulkhead {

// May throw.
std::unique_ptr<Transport> open_shm_pairs(const NetworkContext& context);

}  // namespace bulkhead
