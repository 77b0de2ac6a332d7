// Sleeping on words of memory, which may be shared between processes.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/base/clock.hpp"

namespace bulkhead {

using FutexWord = std::atomic<std::uint32_t>;

struct FutexWatch {
  const FutexWord* word = nullptr;
  std::uint32_t seen = 0;
};

// Both return when woken, when a word is not as seen, after `timeout`, or for no reason.
void futex_wait(FutexWatch watch, Nanoseconds timeout);
void futex_wait_either(FutexWatch first, FutexWatch other, Nanoseconds timeout);

// Changes the word and wakes all who sleep on it.
void futex_ring(FutexWord& word);

inline void spin_pause() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace bulkhead
