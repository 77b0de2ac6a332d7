#include "transports/rdma/link_set.hpp"

#include <algorithm>

namespace bulkhead::rdma {

// Closing the device may complete abandoned operations, so their buffers outlast it.
LinkSet::~LinkSet() {
  buffers.deregister();
  spare_heap.look();
  const SpareHeap::Lent lent(spare_heap);
  const StandardStreamsGuard guard;  // UCX opens sockets even now.
  device.reset();
}

bool LinkSet::poll_device() {
  spare_heap.look_now_and_then();
  const SpareHeap::Lent lent(spare_heap);
  return device->poll();
}

bool LinkSet::progress() {
  bool happened = poll_device();
  if (with_work_.empty()) return happened;
  BorrowedList<Work> round;
  round.take_all(with_work_);
  while (!round.empty()) happened |= round.pop_front().do_work();
  if (happened) waiting_since_ = 0;
  return happened;
}

Nanoseconds LinkSet::time_to_retry() {
  const Nanoseconds now = monotonic_now();
  if (!has_work()) return waiting_since_ = 0;
  if (waiting_since_ == 0) waiting_since_ = now;
  return std::clamp(now - waiting_since_, Tuning::rdma_nap, second / 2);
}

Registration LinkSet::pin(std::span<std::byte> memory, Use use) {
  if (!may_pin()) return {};
  Registration registration = device->register_memory(memory, use);
  if (!registration) note_unpinned(memory.size());
  return registration;
}

void LinkSet::note_unpinned(std::size_t bytes) {
  pause_pinning();
  const auto limit = advice_on_pinning();
  if (limit[0] && !std::exchange(has_warned_of_pinning_, true)) {
    network_warning(
        "A buffer of %zu KiB cannot be pinned for %s, so it is copied through buffers that are, "
        "which is slower.%s",
        bytes / 1024, traits().name, limit.data());
  }
}

void LinkSet::forget_shortages(Nanoseconds now) {
  if (now - pinning_paused_at_ > Tuning::rdma_pinning_pause) pinning_paused_at_ = 0;
  buffers.forget_shortage();
}

}  // namespace bulkhead::rdma
