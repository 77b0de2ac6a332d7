// What the machine, and this process's control groups of either version, let it use. A limit on any
// enclosing group counts. `root` goes before the paths of the kernel's files.
#pragma once

#include "core/base/status.hpp"

namespace bulkhead {

// How much more memory they can give, swap included. Using more would not fail, but call in the
// out-of-memory killer.
Count available_memory(const char* root = "");

// How many processes of this one's group the kernel has killed for lack of memory. 0 if unknown.
Count kills_for_memory(const char* root = "");

// The CPU quota in cores, rounded up. INT_MAX if there is none.
int cores_in_quota(const char* root = "");

}  // namespace bulkhead
