#include "core/base/thread_state.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "core/base/kernel_file.hpp"

namespace bulkhead {

ThreadFolder::ThreadFolder(int pid, int tid) {
  std::snprintf(path_, sizeof path_, "/proc/%d/task/%d", pid, tid);
}

ThreadFolder::ThreadFolder(const Descriptor& folder) {
  if (folder) std::snprintf(path_, sizeof path_, "/proc/thread-self/fd/%d", folder.get());
}

ThreadFolder ThreadFolder::own() {
  ThreadFolder folder;
  char place[32] = {};
  if (readlink("/proc/thread-self", place, sizeof place - 1) > 0) {
    std::snprintf(folder.path_, sizeof folder.path_, "/proc/%s", place);
  }
  return folder;
}

Descriptor ThreadFolder::open() const {
  return Descriptor::open([&] { return ::open(path_, O_PATH | O_DIRECTORY | O_CLOEXEC); });
}

char ThreadFolder::state() const {
  const KernelFile stat("%s/stat", path_);
  const std::string_view text = stat.text();
  const std::size_t name_end = text.rfind(')');
  return name_end != text.npos && name_end + 2 < text.size() ? text[name_end + 2] : state_unknown;
}

bool ThreadFolder::is_dumping_core() const {
  return KernelFile("%s/status", path_).contains("\nCoreDumping:\t1");
}

std::optional<bool> ThreadFolder::is_frozen() const {
  // The kernel's function in which it sleeps. The first is often inlined in the second.
  const KernelFile place("%s/wchan", path_);
  if (place.text().empty() || place.text() == "0") return std::nullopt;
  return place.contains("do_freezer_trap") || place.contains("get_signal");
}

bool ThreadFolder::name_begins(std::string_view prefix) const {
  return KernelFile("%s/comm", path_).text().starts_with(prefix);
}

}  // namespace bulkhead
