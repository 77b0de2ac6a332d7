#include "core/base/resource_limits.hpp"

#include <doctest/doctest.h>

#include <climits>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace bulkhead {
namespace {

// A folder that stands in for the kernel's files.
class KernelFiles {
 public:
  KernelFiles() { REQUIRE(mkdtemp(root_.data()) != nullptr); }
  KernelFiles(const KernelFiles&) = delete;
  KernelFiles& operator=(const KernelFiles&) = delete;
  ~KernelFiles() { std::filesystem::remove_all(root_); }

  const char* root() const { return root_.c_str(); }
  void write(const std::string& name, const char* text) const {
    const std::filesystem::path path = root_ + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }

 private:
  std::string root_ = std::filesystem::temp_directory_path() / "bulkhead-limits-XXXXXX";
};

TEST_CASE("the tightest CPU quota from a process's group up to the root holds") {
  const KernelFiles files;
  CHECK(cores_in_quota(files.root()) == INT_MAX);
  files.write("/proc/self/cgroup", "0::/job/step\n");
  files.write("/sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  CHECK(cores_in_quota(files.root()) == INT_MAX);
  files.write("/sys/fs/cgroup/cpu.max", "800000 100000\n");
  CHECK(cores_in_quota(files.root()) == 8);
  files.write("/sys/fs/cgroup/job/cpu.max", "125000 50000\n");
  CHECK(cores_in_quota(files.root()) == 3);
}

TEST_CASE("control groups of version 1 have a CPU quota too") {
  const KernelFiles files;
  files.write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n");
  files.write("/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  files.write("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1\n");
  CHECK(cores_in_quota(files.root()) == INT_MAX);
  files.write("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "200000\n");
  CHECK(cores_in_quota(files.root()) == 2);
}

TEST_CASE(
    "available memory is the least room in the machine and the groups, without their caches") {
  const KernelFiles files;
  files.write("/proc/meminfo", "MemAvailable:   100 kB\nSwapFree:   0 kB\n");
  files.write("/proc/self/cgroup", "3:memory:/old\n0::/job/step\n");
  CHECK(available_memory(files.root()) == 102400);
  files.write("/sys/fs/cgroup/job/memory.max", "50000\n");
  files.write("/sys/fs/cgroup/job/memory.current", "30000\n");
  files.write("/sys/fs/cgroup/job/memory.stat",
              "anon 1\ninactive_file 700\nactive_file 50\nslab_reclaimable 3\n");
  CHECK(available_memory(files.root()) == 20753);
  files.write("/sys/fs/cgroup/memory/old/memory.limit_in_bytes", "9000\n");
  files.write("/sys/fs/cgroup/memory/old/memory.usage_in_bytes", "1000\n");
  CHECK(available_memory(files.root()) == 8000);
}

TEST_CASE("swap counts as far as a group of version 2 may use it") {
  const KernelFiles files;
  files.write("/proc/meminfo", "MemAvailable: 100 kB\nSwapFree: 10 kB\n");
  files.write("/proc/self/cgroup", "0::/job/step\n");
  files.write("/sys/fs/cgroup/job/memory.max", "50000\n");
  files.write("/sys/fs/cgroup/job/memory.swap.max", "max\n");
  CHECK(available_memory(files.root()) == 60240);
  files.write("/sys/fs/cgroup/job/step/memory.swap.max", "700\n");
  files.write("/sys/fs/cgroup/job/step/memory.swap.current", "100\n");
  CHECK(available_memory(files.root()) == 50600);
}

TEST_CASE("swap counts as far as a group of version 1 may use it") {
  const KernelFiles files;
  const std::string group = "/sys/fs/cgroup/memory/job/memory.";
  files.write("/proc/meminfo", "MemAvailable: 100 kB\nSwapFree: 10 kB\n");
  files.write("/proc/self/cgroup", "3:memory:/job\n");
  files.write(group + "limit_in_bytes", "9000\n");
  files.write(group + "usage_in_bytes", "1000\n");
  files.write(group + "memsw.limit_in_bytes", "9223372036854771712\n");
  CHECK(available_memory(files.root()) == 18240);
  files.write(group + "memsw.limit_in_bytes", "9500\n");
  files.write(group + "memsw.usage_in_bytes", "1200\n");
  CHECK(available_memory(files.root()) == 8300);
  files.write(group + "swappiness", "0\n");
  CHECK(available_memory(files.root()) == 8000);
}

TEST_CASE("kills for memory are counted in the innermost group that controls memory") {
  const KernelFiles files;
  CHECK(kills_for_memory(files.root()) == 0);
  files.write("/proc/self/cgroup", "0::/jobs/own/step\n");
  files.write("/sys/fs/cgroup/jobs/memory.events", "max 9\noom 8\noom_kill 7\n");
  files.write("/sys/fs/cgroup/jobs/own/memory.events", "max 9\noom 3\noom_kill 2\n");
  CHECK(kills_for_memory(files.root()) == 2);
  files.write("/proc/self/cgroup", "3:memory:/job\n0::/\n");
  files.write("/sys/fs/cgroup/memory/job/memory.oom_control",
              "oom_kill_disable 0\nunder_oom 0\noom_kill 4\n");
  CHECK(kills_for_memory(files.root()) == 4);
}

}  // namespace
}  // namespace bulkhead
