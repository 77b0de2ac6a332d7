// A waiting thread sleeps on a futex, which no socket can wake. So while it sleeps, this thread
// watches the transports' descriptors, and calls `request_progress` when one is ready.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

#include "core/base/descriptor.hpp"
#include "core/base/ref.hpp"
#include "core/base/status.hpp"

namespace bulkhead {

class WakeupThread : public Counted {
 public:
  static Result<Ref<WakeupThread>> create();
  ~WakeupThread() override;

  // Changes the epoll events that count on a descriptor; 0 is none, as it must be before closing.
  bool change(int descriptor, std::uint32_t before, std::uint32_t after);

  // It wakes up once, and only while it is armed.
  void arm();
  void disarm();
  // Changes each time that it ceases to be armed.
  std::uint32_t wakes() const { return wakes_.load(std::memory_order_acquire); }

 private:
  static void* run(void* wakeup);
  void set_trigger(std::uint32_t events);

  Descriptor watched_;  // An epoll set of the transports' descriptors.
  Descriptor trigger_;  // An epoll set of `watched_` and `stop_`, on which the thread waits.
  Descriptor stop_;
  pthread_t thread_{};
  bool started_ = false;
  std::atomic<bool> armed_{false};
  std::atomic<std::uint32_t> wakes_{0};
};

}  // namespace bulkhead
