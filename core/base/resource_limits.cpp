#include "core/base/resource_limits.hpp"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <optional>

#include "core/base/kernel_file.hpp"

namespace bulkhead {
namespace {

constexpr Count largest_limit = Count{1} << 62;  // Version 1 writes none as a larger number.

// Removes the text up to the first `separator`, and gives it.
std::string_view take_field(std::string_view& text, char separator) {
  const std::string_view field = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

// Each line of /proc/self/cgroup is "ID:CONTROLLER,...:PATH". That of version 2 has no controller.
std::optional<std::string_view> own_group(std::string_view lines, std::string_view controller) {
  while (!lines.empty()) {
    std::string_view line = take_field(lines, '\n');
    take_field(line, ':');
    std::string_view controllers = take_field(line, ':');
    do {
      if (take_field(controllers, ',') == controller) return line;
    } while (!controllers.empty());
  }
  return std::nullopt;
}

// The least that `limit_in(folder, is_version_2)` gives, for this process's groups and all that
// enclose them, from the inside out. In a container only the outer folders may exist.
template <class LimitIn>
Count tightest_limit(const char* root, const char* controller, LimitIn limit_in) {
  const KernelFile membership("%s/proc/self/cgroup", root);
  Count tightest = INT64_MAX;
  for (const char* hierarchy : {"", controller}) {
    const std::optional<std::string_view> group = own_group(membership.text(), hierarchy);
    if (!group) continue;
    for (std::string_view path = *group == "/" ? "" : *group;;
         path = path.substr(0, path.rfind('/'))) {
      char folder[PATH_MAX];
      std::snprintf(folder, sizeof folder, "%s/sys/fs/cgroup/%s%.*s", root, hierarchy,
                    static_cast<int>(path.size()), path.data());
      tightest = std::min(tightest, limit_in(folder, *hierarchy == '\0'));
      if (path.find('/') == path.npos) break;
    }
  }
  return tightest;
}

Count number_in(const char* folder, const char* name, Count otherwise) {
  return KernelFile("%s/%s", folder, name).number_after("", otherwise);
}

// Cached files, and the kernel's own caches, count as free: it drops them before it kills. Version
// 1 does not tell those from the rest of the kernel's memory.
Count memory_left_in(const char* folder, bool is_version_2) {
  const Count limit =
      number_in(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", INT64_MAX);
  if (limit > largest_limit) return INT64_MAX;
  Count used = number_in(folder, is_version_2 ? "memory.current" : "memory.usage_in_bytes", 0);
  const KernelFile statistics("%s/memory.stat", folder);
  used -= statistics.number_after(is_version_2 ? "\ninactive_file" : "\ntotal_inactive_file", 0);
  used -= statistics.number_after(is_version_2 ? "\nactive_file" : "\ntotal_active_file", 0);
  used -= is_version_2 ? statistics.number_after("\nslab_reclaimable", 0)
                       : number_in(folder, "memory.kmem.usage_in_bytes", 0);
  return limit - std::max<Count>(used, 0);
}

// Version 1 limits the sum of memory and swap.
Count swap_left_in(const char* folder, bool is_version_2) {
  if (is_version_2) {
    return number_in(folder, "memory.swap.max", INT64_MAX) -
           number_in(folder, "memory.swap.current", 0);
  }
  const Count limit = number_in(folder, "memory.limit_in_bytes", INT64_MAX);
  if (limit > largest_limit) return INT64_MAX;
  if (number_in(folder, "memory.swappiness", 1) == 0) return 0;
  const Count both = number_in(folder, "memory.memsw.limit_in_bytes", INT64_MAX);
  if (both > largest_limit) return INT64_MAX;
  const Count swapped = number_in(folder, "memory.memsw.usage_in_bytes", 0) -
                        number_in(folder, "memory.usage_in_bytes", 0);
  return both - limit - swapped;
}

// -1 for a group that leaves the control of memory to an enclosing one.
Count kills_in(const char* folder, bool is_version_2) {
  const KernelFile events("%s/%s", folder, is_version_2 ? "memory.events" : "memory.oom_control");
  return events.number_after("\noom_kill ", -1);
}

Count cores_in(const char* folder, bool is_version_2) {
  const KernelFile limit("%s/%s", folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us");
  const Count quota = limit.number_after("", 0);  // No quota is written "max", or -1.
  if (quota <= 0) return INT64_MAX;
  const Count period =
      is_version_2 ? limit.number_after(" ", 0) : number_in(folder, "cpu.cfs_period_us", 0);
  return period > 0 ? (quota - 1) / period + 1 : INT64_MAX;
}

}  // namespace

Count available_memory(const char* root) {
  const KernelFile machine("%s/proc/meminfo", root);
  const Count memory = std::min(1024 * machine.number_after("MemAvailable:", largest_limit / 1024),
                                tightest_limit(root, "memory", memory_left_in));
  Count swap = 1024 * machine.number_after("SwapFree:", 0);
  if (swap > 0) swap = std::min(swap, tightest_limit(root, "memory", swap_left_in));
  return std::max<Count>(memory + swap, 0);
}

Count kills_for_memory(const char* root) {
  Count kills = -1;
  tightest_limit(root, "memory", [&](const char* folder, bool is_version_2) {
    if (kills < 0) kills = kills_in(folder, is_version_2);
    return kills;
  });
  return std::max<Count>(kills, 0);
}

int cores_in_quota(const char* root) {
  return static_cast<int>(std::min<Count>(tightest_limit(root, "cpu", cores_in), INT_MAX));
}

}  // namespace bulkhead
