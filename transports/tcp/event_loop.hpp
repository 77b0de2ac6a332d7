// Readiness and timers, from libevent. The loop never blocks: sleeping is the engine's.
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>

#include "core/base/clock.hpp"
#include "core/base/descriptor.hpp"
#include "core/base/list.hpp"
#include "transports/network/dormancy.hpp"

namespace bulkhead::tcp {

class EventLoop;

// A descriptor in the loop. `on_ready` may come without cause, and may destroy the object.
class EventHandler : public Listed<EventHandler> {
 public:
  enum class Interest : std::uint8_t { none, read, write };

  explicit EventHandler(EventLoop& loop) : loop_(loop) {}
  virtual ~EventHandler() { watch(Interest::none); }

  virtual void on_ready() = 0;

 protected:
  EventLoop& loop() const { return loop_; }
  int descriptor() const { return descriptor_.get(); }
  // Gives the old one, which is no longer watched.
  Descriptor replace_descriptor(Descriptor descriptor = {});
  void watch(Interest interest);
  // Also wakes a sleeper when there is room to write, until told otherwise.
  bool wake_on_room(bool wanted);

 private:
  friend class EventLoop;

  EventLoop& loop_;
  Descriptor descriptor_;
  event event_{};
  Interest interest_ = Interest::none;
  std::uint32_t wakeup_events_ = 0;
};

// Work for later: retries and deadlines. Destroying it cancels it.
class Deferred : public Listed<Deferred> {
 public:
  virtual void on_tick(Nanoseconds now) = 0;

 protected:
  ~Deferred() = default;
};

class EventLoop {
 public:
  explicit EventLoop(WakeupThread& wakeup) : dormancy(wakeup), wakeup_(wakeup) {}
  ~EventLoop();

  Status open();
  // True if any descriptor was ready.
  bool run_once();
  // Calls it once, within 50 ms.
  void defer(Deferred& work);
  // False if some arrival would go unnoticed.
  bool may_sleep() const { return may_sleep_; }

  Dormancy dormancy;

 private:
  friend class EventHandler;

  // A timerfd and not libevent's own timer, because it must wake a sleeper too.
  struct Ticker : EventHandler {
    using EventHandler::EventHandler;
    void on_ready() override;

    BorrowedList<Deferred> due;
  };

  bool poll_descriptors();
  void poll_unwatched();

  WakeupThread& wakeup_;
  event_base* base_ = nullptr;
  BorrowedList<EventHandler> unwatched_;  // Those that libevent had no memory for.
  unsigned unwatched_rounds_ = 0;
  bool may_sleep_ = true;
  bool any_ready_ = false;
  Ticker ticker_{*this};
};

}  // namespace bulkhead::tcp
