#include "tools/launcher/descendants.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <span>

#include "core/base/process_id.hpp"
#include "core/config/words.hpp"
#include "tools/launcher/system.hpp"

namespace bulkhead {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  // The pids in another namespace's /proc would name other processes here.
  DIR* all = ProcessId::own().is_visible() ? opendir("/proc") : nullptr;
  while (const dirent* entry = all ? readdir(all) : nullptr) {
    const auto pid = parse_integer(entry->d_name);
    if (!pid) continue;
    const std::string path = "/proc/" + std::to_string(*pid) + "/stat";
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string line;
    if (!read_more(file, line)) continue;
    // "PID (NAME) STATE PARENT", where the name may hold anything.
    const Words fields = split(std::string_view(line).substr(line.rfind(')') + 1, 32), " ");
    if (fields.size() > 1) children.emplace(parse_integer(fields[1]).value_or(0), *pid);
  }
  if (all) closedir(all);
  return children;
}

// Parents come before their children.
std::vector<pid_t> with_descendants(std::vector<pid_t> processes) {
  const std::multimap<pid_t, pid_t> children = children_by_parent();
  std::set<pid_t> seen(processes.begin(), processes.end());
  for (std::size_t next = 0; next < processes.size(); ++next) {
    const auto [first, last] = children.equal_range(processes[next]);
    for (auto child = first; child != last; ++child) {
      if (seen.insert(child->second).second) processes.push_back(child->second);
    }
  }
  return processes;
}

// That line lists its pids, from the outermost namespace to its own.
bool is_first_process(pid_t pid) {
  const std::string path = "/proc/" + std::to_string(pid) + "/status";
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string status;
  while (read_more(file, status)) {
  }
  return std::ranges::any_of(split(status, "\n"), [](std::string_view line) {
    return line.starts_with("NSpid:") && line.ends_with("\t1");
  });
}

}  // namespace

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

bool signal_descendants(int number) {
  if (!has_children()) return false;
  const std::vector<pid_t> all = with_descendants({getpid()});
  for (const pid_t pid : std::span(all).subspan(1)) kill(pid, number);
  return all.size() > 1;
}

void signal_subtrees(const std::vector<pid_t>& children, int number) {
  for (const pid_t pid : with_descendants(children)) kill(pid, number);
}

void signal_first_processes(pid_t child, int number) {
  for (const pid_t pid : with_descendants({child})) {
    if (is_first_process(pid)) kill(pid, number);
  }
}

bool has_children() {
  siginfo_t ignored;
  return waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace bulkhead
