#include "core/engine/outbound_copier.hpp"

#include <algorithm>

namespace bulkhead {

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)

namespace {

// The first part of a period still meets lines that the other way of copying left behind.
constexpr Count settling_bytes = 512 << 10;
constexpr Count period_length = settling_bytes + (256 << 10);
constexpr int periods_between_trials = 128;
// The sender does not see what bypassing costs the reader, so it must win clearly.
constexpr double bypass_margin = 1.4;

[[gnu::target("avx512f")]] void bypass_avx512(const std::byte* from, Count size, std::byte* to) {
  for (Count at = 0; at < size; at += 64) {
    asm volatile("vmovdqu64 %1, %%zmm16; vmovntdq %%zmm16, %0"
                 : "=m"(*reinterpret_cast<std::byte(*)[64]>(to + at))
                 : "m"(*reinterpret_cast<const std::byte(*)[64]>(from + at))
                 : "xmm16");
  }
}

void bypass_sse2(const std::byte* from, Count size, std::byte* to) {
  for (Count at = 0; at < size; at += 16) {
    asm volatile("movdqu %1, %%xmm0; movntdq %%xmm0, %0"
                 : "=m"(*reinterpret_cast<std::byte(*)[16]>(to + at))
                 : "m"(*reinterpret_cast<const std::byte(*)[16]>(from + at))
                 : "xmm0");
  }
}

void copy_bypassing_cache(const Data& from, Count offset, Count size, std::byte* to) {
  static const auto kernel = __builtin_cpu_supports("avx512f") ? bypass_avx512 : bypass_sse2;
  const Count lines = size & ~Count{63};
  if (from.layout) {
    alignas(64) std::byte packed[4096];
    for (Count at = 0; at < lines; at += sizeof packed) {
      const Count part = std::min<Count>(lines - at, sizeof packed);
      from.read(offset + at, part, packed);
      kernel(packed, part, to + at);
    }
  } else {
    kernel(from.base + offset, lines, to);
  }
  from.read(offset + lines, size - lines, to + lines);
  __builtin_ia32_sfence();
}

}  // namespace

void OutboundCopier::copy_timed(const Data& from, Count offset, Count size, std::byte* to) {
  const bool measured = period_bytes_ >= settling_bytes;
  const std::uint64_t start = measured ? __builtin_ia32_rdtsc() : 0;
  if (bypass_) {
    copy_bypassing_cache(from, offset, size, to);
  } else {
    from.read(offset, size, to);
  }
  if (measured) {
    measured_ticks_ += __builtin_ia32_rdtsc() - start;
    measured_bytes_ += size;
  }
  period_bytes_ += size;
  if (period_bytes_ >= period_length && measured_bytes_ > 0) end_period();
}

void OutboundCopier::end_period() {
  const double cost = static_cast<double>(measured_ticks_) / static_cast<double>(measured_bytes_);
  const double before = std::exchange(ticks_per_byte_[bypass_], cost);
  period_bytes_ = measured_bytes_ = 0;
  measured_ticks_ = 0;
  if (std::exchange(on_trial_, false)) {
    bypass_ = ticks_per_byte_[true] * bypass_margin < ticks_per_byte_[false];
    periods_until_trial_ = periods_between_trials;
    return;
  }
  // A jump in cost means that the cores have moved, or that the last verdict rested on a fluke.
  const bool changed = cost > 2 * before || cost > 2 * ticks_per_byte_[!bypass_];
  if (--periods_until_trial_ < 0 ||
      (changed && periods_until_trial_ < periods_between_trials - 2)) {
    on_trial_ = true;
    bypass_ = !bypass_;
  }
}

#else

void OutboundCopier::copy_timed(const Data& from, Count offset, Count size, std::byte* to) {
  from.read(offset, size, to);
}

#endif

}  // namespace bulkhead
