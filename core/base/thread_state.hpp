// What the kernel says that a thread on this machine is doing.
#pragma once

#include <optional>
#include <string_view>

#include "core/base/descriptor.hpp"

namespace bulkhead {

inline constexpr char state_unknown = '?';

// A thread's folder in /proc.
class ThreadFolder {
 public:
  ThreadFolder() = default;  // Of a thread about which nothing can be known.
  // A process's first thread has its pid as `tid`.
  ThreadFolder(int pid, int tid);
  // The folder may lie in the /proc of another pid namespace. The descriptor must stay open.
  explicit ThreadFolder(const Descriptor& folder);
  // The calling thread's, which only processes with the same /proc can use.
  static ThreadFolder own();

  Descriptor open() const;

  // The state letter of proc(5).
  char state() const;
  // The process has crashed, and the kernel is writing its core file.
  bool is_dumping_core() const;
  // By its control group, which shows as a sleep. Empty where the kernel does not tell, as of a
  // thread in another user namespace.
  std::optional<bool> is_frozen() const;
  bool name_begins(std::string_view prefix) const;

 private:
  char path_[40] = "/dev/null";
};

}  // namespace bulkhead
