#include "core/base/process_id.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace bulkhead {

std::uint32_t own_namespace(const char* kind) {
  char path[32];
  std::snprintf(path, sizeof path, "/proc/self/ns/%s", kind);
  struct stat facts {};
  return stat(path, &facts) == 0 ? static_cast<std::uint32_t>(facts.st_ino) : 0;
}

ProcessId ProcessId::own() {
  char in_proc[16] = {};
  const bool proc_agrees = readlink("/proc/self", in_proc, sizeof in_proc - 1) > 0 &&
                           std::strtol(in_proc, nullptr, 10) == getpid();
  return {getpid(), proc_agrees ? own_namespace("pid") : 0};
}

bool ProcessId::is_visible() const {
  return pid_namespace != 0 && pid_namespace == own().pid_namespace;
}

void die_of_signal(int signal) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(signal);
  _exit(128 + signal);
}

}  // namespace bulkhead
