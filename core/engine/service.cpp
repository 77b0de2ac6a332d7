#include "core/engine/service.hpp"

#include <algorithm>
#include <csignal>

#include "core/engine/engine.hpp"
#include "core/engine/progress.hpp"

namespace bulkhead {
namespace {

void await_flag(const FutexWord& flag) {
  while (flag.load() == 0) futex_wait({&flag, 0}, second);
}

}  // namespace

Status Service::start(Nanoseconds failure_timeout) {
  watch_ = std::make_unique<LivenessWatch>(engine().node);
  period_ =
      failure_timeout == 0 ? long_sleep : std::clamp(failure_timeout / 20, millisecond, long_sleep);
  order_ = Order::work;
  joined_ = parked_ = 0;
  const auto body = [](void* service) -> void* {
    static_cast<Service*>(service)->run();
    return nullptr;
  };
  const Status started = start_library_thread(thread_, "bulkhead", body, this);
  if (!started.ok()) watch_.reset();
  if (started.ok()) await_flag(joined_);
  return started;
}

void Service::stop(Fate own_fate) {
  engine().hold_timer.halt();
  if (!watch_) return;
  order(own_fate == Fate::departed ? Order::stop : Order::fail);
  pthread_join(thread_, nullptr);
  watch_.reset();
}

void Service::park() {
  engine().hold_timer.halt();
  if (!watch_ || pthread_equal(pthread_self(), thread_)) return;
  order(Order::park);
  await_flag(parked_);
}

void Service::order(Order next) {
  order_.store(next);
  wake_service_thread();
}

void Service::run() {
  this_thread.is_service = true;
  RankSlot& slot = engine().node.own_slot();
  slot.join();
  futex_ring(joined_);
  std::uint32_t last_wakes = slot.service_futex.load();
  Nanoseconds last_tick = monotonic_now();
  for (;;) {
    const std::uint32_t wakes = slot.service_futex.load();
    if (slot.is_condemned.load()) die_of_signal(SIGKILL);
    const Order now_ordered = order_.load();
    if (now_ordered == Order::fail) return;  // With the liveness mutex held, as in a death.
    if (now_ordered == Order::stop) break;
    const FutexWatch neighbour = watch_->announce_ends();
    const Nanoseconds now = monotonic_now();
    const bool tick = now - last_tick >= period_;
    if (tick) {
      watch_->on_tick(now - std::exchange(last_tick, now), period_);
      request_checks();
    }
    Nanoseconds deadline = last_tick + period_;
    if (now_ordered == Order::park) {
      futex_ring(parked_);
    } else {
      slot.service_works.store(true, std::memory_order_relaxed);
      deadline = std::min(deadline, run_timers(now));
      const bool was_woken = std::exchange(last_wakes, wakes) != wakes;
      const std::uint32_t round = engine().waits.rounds_made();
      const bool overdue = tick && std::exchange(last_round_, round) == round;
      if (was_woken || overdue || service_is_in_charge()) {
        deadline = std::min(deadline, now + make_progress(overdue));
      }
      slot.service_works.store(false, std::memory_order_relaxed);
    }
    const Nanoseconds timeout = std::max<Nanoseconds>(deadline - monotonic_now(), 0);
    if (neighbour.word) {
      futex_wait_either({&slot.service_futex, wakes}, neighbour, timeout);
    } else {
      futex_wait({&slot.service_futex, wakes}, timeout);
    }
  }
  slot.leave();
}

Nanoseconds Service::run_timers(Nanoseconds now) {
  Nanoseconds next = INT64_MAX;
  const std::lock_guard lock(timers_mutex_);
  for (Timer& timer : timers_) next = std::min(next, timer.on_tick(now));
  return next;
}

// Gives how long the thread may sleep. It works in short turns, between which heartbeats go out.
Nanoseconds Service::make_progress(bool overdue) {
  const Waits& waits = engine().waits;
  if (waits.program_sleeps() || !try_acquire_for_service(overdue)) return period_;
  if (waits.program_sleeps()) {
    release_for_service();
    return period_;
  }
  put_service_in_charge();
  const Nanoseconds turn_end = monotonic_now() + std::min(period_, 5 * millisecond);
  const bool was_announced = engine().node.own_slot().sleeper.load() == Sleeper::service;
  bool worked = false;
  bool idle = false;
  while (!idle && !lock_is_wanted() && monotonic_now() < turn_end) {
    idle = !progress() && announce_sleeper(Sleeper::service) && !progress();
    worked |= !idle;
  }
  last_round_ = waits.rounds_made();
  const bool wanted = lock_is_wanted();
  release_for_service();
  if (!idle && !wanted) return 0;
  return worked || !was_announced ? first_sleep : period_;
}

void start_timer(Timer& timer) {
  {
    const std::lock_guard lock(engine().service.timers_mutex_);
    engine().service.timers_.push_back(timer);
  }
  wake_service_thread();
}

void stop_timer(Timer& timer) {
  const std::lock_guard lock(engine().service.timers_mutex_);
  timer.unlink();
}

void wake_service_thread() {
  if (engine().node.is_open()) futex_ring(engine().node.own_slot().service_futex);
}

void wake_service_thread_of(const Peer& peer) {
  if (peer.local_rank < 0 || !peer.alive()) return;
  RankSlot& slot = engine().node.slot(peer.local_rank);
  if (slot.sleeper.load(std::memory_order_relaxed) == Sleeper::nobody) {
    futex_ring(slot.service_futex);
  }
}

}  // namespace bulkhead
