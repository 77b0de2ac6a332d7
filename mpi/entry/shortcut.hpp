// For the few calls whose usual case is a handful of instructions, beside which the guard is slow.
#pragma once

#include "core/engine/lock.hpp"
#include "core/launch/inject.hpp"

namespace bulkhead::entry {

// Runs `body` under the engine lock, if that is free and needs no mutex. The body does the whole
// call and gives true, or changes nothing. It calls nothing, so it cannot fail, wait or throw.
template <class Body>
[[gnu::always_inline]] inline bool take_shortcut(Body body) {
  auto& [program_inside, needs_mutex] = lock_detail::shared;
  if (injection::watches_calls || needs_mutex.load(std::memory_order_relaxed) ||
      program_inside.load(std::memory_order_relaxed)) [[unlikely]] {
    return false;
  }
  program_inside.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool done = !needs_mutex.load(std::memory_order_acquire) && body();
  program_inside.store(false, std::memory_order_release);
  return done;
}

}  // namespace bulkhead::entry
