// Exchanges addresses with the other ranks, opens the node segment and the transports, and starts
// the service thread.
#pragma once

#include "core/base/status.hpp"

namespace bulkhead {

// Unless it is `done`, some rank cannot get its machine's segment, and all must call `regroup_job`.
enum class WireUp : std::uint8_t { done, other_is_apart, is_apart };

// Between `begin_wire_up` and `end_wire_up`, once the engine has started. May throw.
Result<WireUp> connect_to_peers();

}  // namespace bulkhead
