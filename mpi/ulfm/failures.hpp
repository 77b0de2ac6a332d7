#pragma once

#include "core/engine/communicator.hpp"

namespace bulkhead::api {

// Also for the communicator behind a window or a file.
Status comm_get_failed(Communicator& comm, Ref<Group>& failed);

}  // namespace bulkhead::api
