#include "core/staging/host_copy.hpp"

#include <algorithm>
#include <new>

#include "core/gpu/errors.hpp"
#include "core/staging/copy.hpp"

namespace bulkhead {

namespace {

struct PolledCopy final : staging::GpuCopy, Task {
  void run() override {
    if (!advance()) schedule_poll(*this);
  }
};

}  // namespace

Status staging::copy_and_wait(const Data& from, const Data& to, Count bytes) {
  const Ref<Datatype> layouts[] = {retain(from.layout), retain(to.layout)};
  PolledCopy copy;
  copy.start(from, to, bytes);
  schedule_poll(copy);
  // Progress does not run inside a user's reduction operation, which may call the library.
  while (engine().waits.in_progress && !copy.advance()) spin_pause();
  wait_until([&] { return !copy.is_running(); });
  return copy.status().ok() ? Status{} : gpu::explain(copy.status().code);
}

HostCopy::HostCopy(const Data& original) : original_(original) {
  if (!original.on_gpu) return;
  layout_ = retain(original.layout);
  memory_.reset(new std::byte[original.bytes]);
  copy_ = Data::raw(memory_.get(), original.bytes);
}

HostCopy::HostCopy(const void* base, Count count, Datatype& type)
    : original_(Data::of(base, count, type)), base_(const_cast<void*>(base)) {
  if (!original_.on_gpu) return;
  layout_ = retain(type);
  constexpr Count alignment = 64;
  // A user's function may copy whole structures, padding included.
  const Count margin = std::clamp<Count>(type.extent, 0, Tuning::reduce_staging_bytes) + alignment;
  Result<Footprint> touched = type.footprint(count);
  if (!touched || touched->high - touched->low > INT64_MAX - 2 * margin) throw std::bad_alloc();
  memory_.reset(new std::byte[touched->high - touched->low + 2 * margin]);
  const Count start = reinterpret_cast<Count>(&memory_[margin]) - touched->low;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  base_ =
      reinterpret_cast<void*>(start - ((start - reinterpret_cast<Count>(base)) & (alignment - 1)));
  copy_ = Data::in_host_memory(base_, count, type);
}

}  // namespace bulkhead
