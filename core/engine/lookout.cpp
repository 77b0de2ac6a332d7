#include "core/engine/lookout.hpp"

#include <algorithm>
#include <atomic>

#include "core/engine/internal.hpp"
#include "core/engine/lock.hpp"
#include "core/engine/neighbours.hpp"
#include "core/engine/progress.hpp"
#include "core/engine/service.hpp"

namespace bulkhead {
namespace {

// The pause between looks is an eighth of the time since the last alert, so a transfer loses
// little of the time that it had, and one that waits for long costs nothing.
constexpr Nanoseconds shortest_look_pause = 500 * microsecond;
constexpr Nanoseconds longest_look_pause = 50 * millisecond;

class Lookout final : public Duty {
 public:
  void alert() {
    if (!alerted_.load(std::memory_order_relaxed)) alerted_.store(true);
    if (!attentive_.load() && !attentive_.exchange(true)) wake_service_thread();
  }

  Nanoseconds on_tick(Nanoseconds now) override {
    if (now - last_alert_ > 8 * shortest_look_pause) attentive_.store(false);
    if (alerted_.exchange(false)) {
      last_alert_ = now;
      attentive_.store(true);
    }
    const Nanoseconds pause = std::max((now - last_alert_) / 8, shortest_look_pause);
    if (pause > longest_look_pause) return INT64_MAX;
    if (now - last_look_ >= pause) {
      last_look_ = now;
      const bool away = std::exchange(last_round_, progress_rounds()) == progress_rounds();
      if (away && !service_is_in_charge()) wake_service_thread();
    }
    return last_look_ + pause;
  }

  bool on_duty = false;

 private:
  std::atomic<bool> alerted_{false};
  std::atomic<bool> attentive_{false};  // It will look soon without being woken.
  Nanoseconds last_alert_ = 0;
  Nanoseconds last_look_ = 0;
  std::uint32_t last_round_ = 0;
};

Lookout lookout;

}  // namespace

void start_lookout() {
  if (!std::exchange(lookout.on_duty, true)) add_duty(lookout);
}

void stop_lookout() {
  if (std::exchange(lookout.on_duty, false)) remove_duty(lookout);
}

void alert_lookout(const Peer* peer) {
  const bool is_near = peer && peer->board_index >= 0 && shared_memory_allowed();
  if (lookout.on_duty && !is_near) lookout.alert();
}

}  // namespace bulkhead
