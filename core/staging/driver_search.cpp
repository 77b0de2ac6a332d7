#include "core/staging/driver_search.hpp"

#include "core/engine/engine.hpp"

namespace bulkhead {

void search_for_gpu_driver() {
  if (gpu::driver()) return;
  const bool has_marker = gpu::take_marker();
  // A user's reduction operation may call the library, and progress must keep the lock.
  if (this_thread.depth > 1) return gpu::find_driver(has_marker);
  const Unlocked unlocked;
  gpu::find_driver(has_marker);
}

void fix_gpu_marker() {
  search_for_gpu_driver();
  gpu::discovery.is_marker_fixed = true;
}

}  // namespace bulkhead
