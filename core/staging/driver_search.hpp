#pragma once

#include "core/gpu/discovery.hpp"

namespace bulkhead {

void search_for_gpu_driver();

// For a client whose threads call `gpu::may_be_in_use` without the lock: the marker then stays
// where it is, and after another library has been loaded each such call takes the slow way.
void fix_gpu_marker();

// Under the engine lock, first in each call that takes a buffer. It may let go of the lock.
inline void notice_gpu_driver() {
  if (gpu::may_be_in_use()) [[unlikely]]
    search_for_gpu_driver();
}

}  // namespace bulkhead
