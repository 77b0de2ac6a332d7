#include "core/base/thread_state.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

namespace bulkhead {

char thread_state(int pid, int tid) {
  char text[512];
  std::snprintf(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid);
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return kill(pid, 0) != 0 && errno == ESRCH ? state_gone : state_unknown;
  const ssize_t length = read(file, text, sizeof text - 1);
  close(file);
  text[std::max<ssize_t>(length, 0)] = '\0';
  const char* name_end = std::strrchr(text, ')');
  return name_end && name_end[1] ? name_end[2] : state_unknown;
}

}  // namespace bulkhead
