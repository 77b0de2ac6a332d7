// Tells whether a buffer lies in a GPU's memory, wholly or in part.
#include "core/datatype/datatype.hpp"

namespace bulkhead {
namespace {

// The driver takes its addresses in larger pieces than this, so one never holds both kinds.
constexpr Count granule = 64 << 10;

class GpuSearch {
 public:
  explicit GpuSearch(const std::byte* base) : base_(reinterpret_cast<Count>(base)) {}

  void try_at(Count displacement) {
    const Count address = base_ + displacement;
    if (found || std::exchange(last_granule_, address / granule) == address / granule) return;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* pointer = reinterpret_cast<const std::byte*>(address);
    if (gpu::is_on_gpu(gpu::driver()->memory_at(pointer))) found = pointer;
  }

  const std::byte* found = nullptr;

 private:
  const Count base_;
  Count last_granule_ = INT64_MIN;
};

}  // namespace

[[gnu::noinline]] const std::byte* find_gpu_memory(std::byte* base, Datatype* layout, Count bytes) {
  if (bytes <= 0) return nullptr;
  GpuSearch search(base);
  if (!layout) {
    search.try_at(0);
    return search.found;
  }
  // Parts of an element that lie far apart may be separate allocations, of different kinds.
  const auto try_ends = [&](const Rectangle& part) {
    search.try_at(part.displacement);
    search.try_at(part.displacement + (part.rows - 1) * part.stride);
  };
  if (layout->true_extent > granule) {
    layout->for_each_rectangle(0, std::min(bytes, layout->size), try_ends);
  } else {
    search.try_at(layout->true_lower_bound);
    search.try_at(layout->true_lower_bound + layout->true_extent - 1);
  }
  if (bytes > layout->size) layout->for_each_rectangle(bytes - 1, 1, try_ends);
  return search.found;
}

}  // namespace bulkhead
