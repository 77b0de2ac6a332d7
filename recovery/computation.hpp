// The name of a computation: its `recovery_name`, or else its program and arguments.
#pragma once

#include <string>

#include "core/engine/communicator.hpp"

namespace bulkhead::kit {

// Collective. Each word ends in a null byte, so no `recovery_name` can equal it.
Status name_by_command(Communicator& comm, std::string& name);

}  // namespace bulkhead::kit
