// Exchanges addresses with the other ranks, and opens the node board and the transports.
#pragma once

#include "core/base/status.hpp"

namespace bulkhead {

// Between `begin_wire_up` and `end_wire_up`, with the peer table open. May throw.
Status connect_to_peers();
// Leaves the board open. Also undoes a `connect_to_peers` that failed.
void disconnect_from_peers();

}  // namespace bulkhead
