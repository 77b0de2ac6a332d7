#include "tools/launcher/host_probe.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <csignal>

#include "tools/launcher/hand_over.hpp"
#include "tools/launcher/slurm_job.hpp"

namespace bulkhead {
namespace {

constexpr std::size_t most_probes_at_once = 32;

pid_t start_probe(Options options, const std::string& host, int output) {
  options.programs.resize(1);
  options.programs[0].ranks = 1;
  options.hosts = {{host, 1}};
  options.host_of_rank = {host};
  ++options.restart;
  const Nanoseconds patience = std::max(6 * options.failure_timeout, 10 * second);
  Program probe{.arguments = {"timeout", "--kill-after=2", std::to_string(patience / second)},
                .directory = "",
                .environment = launcher_environment(options)};
  for (const std::string& word : launcher_command(options, {"true"})) {
    probe.arguments.push_back(word);
  }
  return start_child(
      {.path = find_program(probe), .program = probe, .output = output, .errors = output});
}

std::set<std::string> hosts_that_slurm_has_taken(std::set<std::string> hosts) {
  const std::optional<SlurmJobFacts> job = slurm_job_facts(own_slurm_job());
  if (!job || job->node_list.empty()) return {};
  for (const std::string& kept : slurm_host_names(job->node_list)) hosts.erase(kept);
  return hosts;
}

}  // namespace

HostProbe::HostProbe(const Options& options, std::set<std::string> hosts)
    : options_(options), waiting_(std::move(hosts)) {
  start_more();
}

HostProbe::~HostProbe() {
  for (const auto& probe : running_) kill(probe.first, SIGTERM);
}

void HostProbe::start_more() {
  const Descriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  while (!waiting_.empty() && running_.size() < most_probes_at_once) {
    const std::string host = waiting_.extract(waiting_.begin()).value();
    running_[start_probe(options_, host, nowhere.get())] = host;
  }
}

void HostProbe::on_child_end(pid_t child, int wait_status) {
  const auto probe = running_.extract(child);
  if (probe && wait_status != 0) unusable_.insert(probe.mapped());
  // Of several prteruns that start at once, one hangs now and then, though its host is sound.
  const bool round_has_ended = running_.empty() && waiting_.empty();
  if (round_has_ended && unusable_.size() > 1 && std::exchange(may_probe_again_, false)) {
    waiting_ = std::exchange(unusable_, {});
  }
  start_more();
}

void HostProbe::wait() {
  for (int status = 0; !is_done();) {
    const pid_t child = running_.begin()->first;
    waitpid(child, &status, 0);
    on_child_end(child, status);
  }
}

std::set<std::string> unusable_hosts(const Options& options, const std::set<std::string>& hosts) {
  std::set<std::string> taken;
  if (options.launcher == Launcher::srun) taken = hosts_that_slurm_has_taken(hosts);
  if (!taken.empty()) return taken;
  HostProbe probe(options, hosts);
  probe.wait();
  return probe.unusable();
}

}  // namespace bulkhead
