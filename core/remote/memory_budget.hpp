#pragma once

#include "core/base/status.hpp"

namespace bulkhead::remote {

// How much more memory this machine, and this process's control groups, can give. Reserving
// shared memory beyond it would not fail, but call in the out-of-memory killer.
Count available_memory();

}  // namespace bulkhead::remote
