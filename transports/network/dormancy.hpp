// Polling sockets takes a system call, which would slow the traffic of the process's other
// transports. So sockets that have been idle for a while are left to the wake-up thread, and are
// polled again once that has seen an event.
#pragma once

#include "core/base/clock.hpp"
#include "transports/network/wakeup_thread.hpp"

namespace bulkhead {

class Dormancy {
 public:
  explicit Dormancy(const WakeupThread& wakeup) : wakeup_(wakeup) {}

  // `poll_sockets` gives true if anything happened, as this does. `arm` gives true if it has armed
  // the wake-up thread for all that a poll would find.
  template <class Poll, class Arm>
  bool poll(Poll poll_sockets, Arm arm) {
    if (state_ == State::dormant && wakeup_.wakes() == wakes_) return false;
    if (poll_sockets()) {
      end();
      return true;
    }
    if (state_ <= State::idle && (++idle_polls_ % 64 != 0 || !has_been_idle())) return false;
    wakes_ = wakeup_.wakes();
    state_ = arm() ? State::dormant : State::interrupted;
    return false;
  }
  // Something was sent, or is awaited.
  void end() { state_ = State::busy; }
  // Lets the next poll through.
  void interrupt() {
    if (state_ == State::dormant) state_ = State::interrupted;
  }

 private:
  enum class State : std::uint8_t { busy, idle, interrupted, dormant };

  bool has_been_idle();

  const WakeupThread& wakeup_;
  State state_ = State::busy;
  unsigned idle_polls_ = 0;
  std::uint32_t wakes_ = 0;
  Nanoseconds idle_since_ = 0;
};

}  // namespace bulkhead
