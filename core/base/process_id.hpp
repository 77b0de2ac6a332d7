// A pid means something only in its own namespace. Elsewhere it is another process, or none.
#pragma once

#include <cstdint>

namespace bulkhead {

struct ProcessId {
  static ProcessId own();
  // Whether `pid` names that process in this one's system calls and /proc.
  bool is_visible() const;

  std::int32_t pid = 0;
  std::uint32_t pid_namespace = 0;  // 0 if /proc is missing, or belongs to another namespace.
};

// Of "pid" or "net". 0 if /proc does not tell.
std::uint32_t own_namespace(const char* kind);

// Ends this process by the signal. The first process of a pid namespace is immune to its own
// signals, and exits as a shell would report it. Safe in a signal handler.
[[noreturn]] void die_of_signal(int signal);

}  // namespace bulkhead
