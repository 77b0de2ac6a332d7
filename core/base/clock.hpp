#pragma once

#include <cstdint>
#include <ctime>

namespace bulkhead {

using Nanoseconds = std::int64_t;

inline constexpr Nanoseconds microsecond = 1000;
inline constexpr Nanoseconds millisecond = 1000 * microsecond;
inline constexpr Nanoseconds second = 1000 * millisecond;

inline Nanoseconds read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * second + now.tv_nsec;
}
inline Nanoseconds monotonic_now() { return read_clock(CLOCK_MONOTONIC); }
inline Nanoseconds wall_now() { return read_clock(CLOCK_REALTIME); }

}  // namespace bulkhead
