#include "transports/network/dormancy.hpp"

#include "core/config/tuning.hpp"
#include "core/engine/engine.hpp"

namespace bulkhead {

bool Dormancy::has_been_idle() {
  // Beside `self` alone, there is no traffic to speed up.
  if (engine().transports.all().size() <= 2) return false;
  const Nanoseconds now = monotonic_now();
  if (std::exchange(state_, State::idle) == State::busy) idle_since_ = now;
  return now - idle_since_ >= Tuning::network_dormant_after;
}

}  // namespace bulkhead
