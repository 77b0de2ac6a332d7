// Finds the hosts that keep a job from starting. The launchers say so late, or not at all.
#pragma once

#include <set>

#include "tools/launcher/options.hpp"

namespace bulkhead {

// Has the launcher run a program on each host, in the background. If several fail, they get a
// second try.
class HostProbe {
 public:
  HostProbe(const Options& options, std::set<std::string> hosts);
  HostProbe(const HostProbe&) = delete;
  HostProbe& operator=(const HostProbe&) = delete;
  ~HostProbe();

  void on_child_end(pid_t child, int wait_status);
  bool is_done() const { return running_.empty(); }
  void wait();
  const std::set<std::string>& unusable() const { return unusable_; }

 private:
  void start_more();

  const Options& options_;
  std::set<std::string> waiting_;
  std::map<pid_t, std::string> running_;
  std::set<std::string> unusable_;
  bool may_probe_again_ = true;
};

// It blocks, for some seconds if a host is silent.
std::set<std::string> unusable_hosts(const Options& options, const std::set<std::string>& hosts);

}  // namespace bulkhead
