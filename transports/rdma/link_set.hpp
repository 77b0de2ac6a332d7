// What the links of a process share.
#pragma once

#include <sched.h>

#include <vector>

#include "transports/network/dormancy.hpp"
#include "transports/network/wire.hpp"
#include "transports/rdma/buffer_pool.hpp"
#include "transports/rdma/spare_heap.hpp"

namespace bulkhead::rdma {

// Something to do that a callback from the device may not, or that has to be tried again.
class Work : public Listed<Work> {
 public:
  // True if anything happened.
  virtual bool do_work() = 0;

 protected:
  ~Work() = default;
};

class LinkSet {
 public:
  LinkSet(const NetworkContext& context, std::unique_ptr<Device> opened)
      : context(context), device(std::move(opened)) {}
  ~LinkSet();

  const Device::Traits& traits() const { return device->traits; }
  // Each is true if anything happened. The second also does the work that the first leaves.
  bool poll_device();
  bool progress();
  void schedule(Work& work) {
    dormancy.end();
    if (!work.linked()) with_work_.push_back(work);
  }
  bool has_work() const { return !with_work_.empty(); }
  // How long a sleep may be, or 0 for no limit. It grows while the work gets nowhere.
  Nanoseconds time_to_retry();
  // Polls the device alone. For closing, which happens inside the engine's progress.
  template <class Busy>
  void poll_while(Busy busy, Nanoseconds patience) {
    const Nanoseconds deadline = monotonic_now() + patience;
    while (busy() && monotonic_now() < deadline) {
      if (!poll_device()) sched_yield();
    }
  }

  // Of a user's buffer. Empty if it cannot be pinned; then no other is tried for a while.
  Registration pin(std::span<std::byte> memory, Use use);
  void note_unpinned(std::size_t bytes);
  bool may_pin() const { return pinning_paused_at_ == 0; }
  void pause_pinning() { pinning_paused_at_ = monotonic_now(); }
  void forget_shortages(Nanoseconds now);

  // A process with many peers to connect to may take long over any one of them.
  bool is_busy_connecting() const { return monotonic_now() - handshake_moved_at < second; }
  std::array<char, 80> advice_on_pinning() const {
    return traits().uses_sockets ? std::array<char, 80>{} : locked_memory_limit();
  }

  const NetworkContext& context;
  Nanoseconds handshake_moved_at = 0;
  std::unique_ptr<Device> device;
  BufferPool buffers{*device};
  SpareHeap spare_heap;
  Dormancy dormancy{*context.wakeup};
  int handshakes = 0;               // Under way, with descriptors set aside.
  bool is_leaving = false;          // This process is saying goodbye.
  std::vector<int> nodes_over_tcp;  // The device has been seen not to reach them.
  bool has_warned_of_tcp = false;
  // For a payload that the device hands over at an odd address.
  alignas(wire_alignment) std::byte realigned[Tuning::rdma_eager_to];

 private:
  BorrowedList<Work> with_work_;
  Nanoseconds waiting_since_ = 0;
  Nanoseconds pinning_paused_at_ = 0;
  bool has_warned_of_pinning_ = false;
};

}  // namespace bulkhead::rdma
