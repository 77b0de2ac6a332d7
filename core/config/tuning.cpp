#include "core/config/tuning.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace bulkhead {
namespace {

#define BULKHEAD_LISTED_ROW(type, name, value, meaning) \
  {"tuning_" #name, meaning, [] { return static_cast<std::int64_t>(tuning.name); }},
constexpr TuningRow listed_rows[] = {
    BULKHEAD_TUNING_ROWS(BULKHEAD_LISTED_ROW, BULKHEAD_LISTED_ROW)};
#undef BULKHEAD_LISTED_ROW

#ifdef __x86_64__

// From Zen 5 and Ice Lake on, the string instruction is fast at any alignment, and takes a line
// from another core without fetching what it is about to overwrite.
bool strings_are_fastest() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  return false;  // A sanitizer would not see the instruction.
#else
  unsigned unused = 0;
  if (__builtin_cpu_is("intel")) {
    constexpr unsigned fast_short_strings = 1 << 4;  // Ice Lake was the first to have them.
    unsigned features = 0;
    __get_cpuid_count(7, 0, &unused, &unused, &unused, &features);
    return (features & fast_short_strings) != 0;
  }
  constexpr unsigned zen5_family = 0x1a;
  unsigned version = 0;
  __get_cpuid(1, &version, &unused, &unused, &unused);
  return __builtin_cpu_is("amd") && (version >> 8 & 0xf) + (version >> 20 & 0xff) >= zen5_family;
#endif
}

void tune_for_processor(Tuning& table) {
  table.copy_by_string = strings_are_fastest();
  // The kernel copies with the string instruction, however slow that is on this CPU.
  table.single_copy_pays = table.copy_by_string;
  // On Zen 5, reading data that another core has just written takes up to twice as long as two
  // copies.
  table.single_copy_in_exchanges = __builtin_cpu_is("intel");
}

#else

void tune_for_processor(Tuning& /*table*/) {}

#endif

}  // namespace

constinit Tuning tuning;

void tune_for_machine(Tuning& table, Count level3_bytes) {
  // The defaults were measured with 32 MiB or more. A larger cache has more cores that compete.
  constexpr Count measured_cache = 32 * Tuning::mib;
  constexpr Tuning defaults;
  if (level3_bytes > 0) {
    const Count cache = std::clamp(level3_bytes, measured_cache / 4, measured_cache);
    table.bypass_from = defaults.bypass_from * cache / measured_cache;
    table.bypass_skewed_from = std::min(defaults.bypass_skewed_from, table.bypass_from);
  }
  tune_for_processor(table);
}

std::span<const TuningRow> tuning_rows() { return listed_rows; }

}  // namespace bulkhead
