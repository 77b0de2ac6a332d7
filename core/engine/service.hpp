// The service thread. It holds the liveness mutex, watches a neighbour on this machine, runs the
// timers, and takes over progress while the program computes.
#pragma once

#include <pthread.h>

#include <mutex>

#include "core/base/library_thread.hpp"
#include "core/engine/peer.hpp"
#include "core/node/liveness.hpp"

namespace bulkhead {

// It runs on the service thread, without the engine lock, and must not block for long.
class Timer : public Listed<Timer> {
 public:
  // Gives the time of the next call. It may be called earlier.
  virtual Nanoseconds on_tick(Nanoseconds now) = 0;

 protected:
  ~Timer() = default;
};

// From any other thread. After `stop_timer` returns, that timer is not running.
void start_timer(Timer& timer);
void stop_timer(Timer& timer);

// Makes it run its timers and look at its neighbours now.
void wake_service_thread();
// Makes a local peer's service thread look for work, in case its program is computing.
void wake_service_thread_of(const Peer& peer);

// A peer on another machine cannot wake our service thread. So for a while after a large transfer
// has begun, this timer checks often whether the program has left the library to compute.
class AsyncProgress final : public Timer {
 public:
  // While the job uses a network.
  void start();
  void stop();
  // `peer` is null for a receive from any source.
  void expect_transfer(const Peer* peer);

 private:
  Nanoseconds on_tick(Nanoseconds now) override;

  bool is_started_ = false;
  std::atomic<bool> has_new_transfer_{false};
  std::atomic<bool> checks_soon_{false};  // The next tick is near, so no wake-up is needed.
  Nanoseconds last_transfer_ = 0;
  Nanoseconds last_check_ = 0;
  std::uint32_t last_round_ = 0;
};

class Service {
 public:
  Status start(Nanoseconds failure_timeout);  // 0: silence is never death. May throw.
  // Once all ranks of the machine have started theirs.
  void meet_neighbours() { watch_->exchange_thread_folders(); }
  // Its neighbours then see this process as dead, or as departed.
  void stop(Fate own_fate);
  // The process exits with the engine up: the thread keeps the liveness mutex and does nothing
  // more.
  void park();

  AsyncProgress async_progress;

 private:
  friend void start_timer(Timer& timer);
  friend void stop_timer(Timer& timer);
  enum class Order : std::uint8_t { work, park, stop, fail };

  void order(Order next);
  void run();
  Nanoseconds run_timers(Nanoseconds now);
  Nanoseconds make_progress(bool overdue);

  std::mutex timers_mutex_;
  BorrowedList<Timer> timers_;
  std::unique_ptr<LivenessWatch> watch_;  // Null unless the thread runs.
  Nanoseconds period_ = 0;
  pthread_t thread_{};
  std::atomic<Order> order_{Order::work};
  FutexWord joined_{0};
  FutexWord parked_{0};
  std::uint32_t last_round_ = 0;
};

}  // namespace bulkhead
