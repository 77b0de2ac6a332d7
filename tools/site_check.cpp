#include "tools/site_check.hpp"

#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <cinttypes>
#include <cstdlib>

#include "core/base/process.hpp"
#include "core/bootstrap/pmi2_client.hpp"
#include "core/config/words.hpp"
#include "tools/installation.hpp"
#include "tools/slurm_plugin.hpp"
#include "transports/network/interfaces.hpp"

namespace bulkhead {
namespace {

// RDMA pins its queues, and each long message and window. UCX was seen to hang with 32 MiB.
constexpr std::int64_t least_locked_memory = std::int64_t{1} << 30;
constexpr std::int64_t no_limit = INT64_MAX;
constexpr std::string_view node_label = "bulkhead-node";

// As a rank finds it, which may differ from a login shell there.
struct NodeFacts {
  std::string host;
  std::int64_t locked_memory = 0;  // The soft limit.
  std::int64_t descriptors = 0;    // The hard limit, since Bulkhead raises the soft one.
  std::int64_t cpus = 0;
  bool has_rdma = false;
};

bool passes(const char* part, const std::string& finding) {
  std::printf("%s: %s\n", part, finding.c_str());
  return true;
}

bool fails(const char* part, const std::string& remedy) {
  std::printf("%s: FAILS. %s\n", part, remedy.c_str());
  return false;
}

bool has_command(const std::string& name) { return command_output("command -v " + name).succeeded; }

bool check_slurm() {
  if (!has_command("srun")) {
    if (std::getenv("SLURM_JOB_ID")) return fails("slurm", "Put Slurm's srun in PATH.");
    return passes("slurm", "not installed");
  }
  const SlurmPluginProbe pmix("pmix");
  if (pmix.is_loaded()) return passes("slurm", "works, with the pmix plugin");
  if (!pmix.is_refused()) {
    return passes("slurm", "not checked, since srun does not run here. Try it on a login node.");
  }
  const std::string for_pmix = "install Slurm's pmix plugin with the PMIx library that it loads.";
  if (!SlurmPluginProbe("pmi2").is_loaded()) {
    return fails("slurm",
                 "srun can load neither its pmix nor its pmi2 plugin. Have the site " + for_pmix);
  }
  if (!dlopen(pmi2::library_name, RTLD_LAZY)) {
    return fails("slurm", "srun cannot load its pmix plugin, and the pmi2 plugin needs " +
                              std::string(pmi2::library_name) + " on each node. " +
                              pmi2::library_advice + ", or " + for_pmix);
  }
  return passes("slurm", "works, with the pmi2 plugin. Give a bare srun --mpi=pmi2.");
}

// The job's standard error goes to ours: it has the details of a failure.
CommandOutput run_on_each_node(std::span<char* const> flags, const std::string& arguments) {
  std::string command = shell_word(installation_prefix() + "/bin/mpiexec") + " --timeout 120s";
  for (const char* flag : flags) command += " " + shell_word(flag);
  std::fflush(stdout);
  return command_output(command + " -ppn 1 " + arguments + " </dev/null");
}

std::vector<NodeFacts> parse_node_facts(const std::string& text) {
  std::vector<NodeFacts> nodes;
  for (const std::string_view line : split(text, "\n")) {
    // A tag may come before it.
    const Words words = split(line.substr(std::min(line.find(node_label), line.size())), " ");
    if (words.size() != 6) continue;
    const auto number = [&](int index) { return parse_integer(words[index]).value_or(0); };
    nodes.push_back({std::string(words[1]), number(2), number(3), number(4), number(5) != 0});
  }
  std::ranges::sort(nodes, {}, &NodeFacts::host);
  return nodes;
}

std::string first_and_count(const std::vector<NodeFacts>& nodes) {
  const std::size_t more = nodes.size() - 1;
  return nodes.front().host + (more > 0 ? " (and " + std::to_string(more) + " more)" : "");
}

std::string where_to_raise(const char* name, const char* systemd_name) {
  return std::string(" The site sets it as ") + name + " in /etc/security/limits.conf, and as " +
         systemd_name + " in slurmd's systemd unit. Slurm passes on the submitting shell's limit " +
         "unless slurm.conf's PropagateResourceLimitsExcept names it.";
}

bool check_locked_memory(std::vector<NodeFacts> nodes) {
  constexpr char part[] = "locked memory";
  std::erase_if(nodes, [](const NodeFacts& node) { return !node.has_rdma; });
  if (nodes.empty()) return passes(part, "not needed, since there is no RDMA device");
  std::erase_if(nodes,
                [](const NodeFacts& node) { return node.locked_memory >= least_locked_memory; });
  if (nodes.empty()) return passes(part, "enough");
  return fails(part, first_and_count(nodes) + " has an RDMA device, but a rank may lock only " +
                         std::to_string(nodes.front().locked_memory >> 10) +
                         " KiB. Use ulimit -l unlimited, or at least " +
                         std::to_string(least_locked_memory >> 10) + "." +
                         where_to_raise("memlock", "LimitMEMLOCK"));
}

// With a rank on each CPU, mpiexec holds three for each local one, and a rank two for each peer.
bool check_descriptors(std::vector<NodeFacts> nodes) {
  std::int64_t all_cpus = 0, most_cpus = 0;
  for (const NodeFacts& node : nodes) {
    all_cpus += node.cpus;
    most_cpus = std::max(most_cpus, node.cpus);
  }
  const std::int64_t needed = std::max(3 * most_cpus, 2 * all_cpus) + 64;
  const std::string job = "a rank on each of " + std::to_string(all_cpus) + " CPUs";
  std::erase_if(nodes, [&](const NodeFacts& node) { return node.descriptors >= needed; });
  if (nodes.empty()) return passes("descriptors", "enough for " + job);
  return fails("descriptors", first_and_count(nodes) + " allows " +
                                  std::to_string(nodes.front().descriptors) + " open files, but " +
                                  job + " may need " + std::to_string(needed) +
                                  ". Raise ulimit -Hn." + where_to_raise("nofile", "LimitNOFILE"));
}

std::string ports_to_open(const std::string& protocol) {
  const char* range = std::getenv("BULKHEAD_PORTS");
  const std::string ports = range && *range
                                ? "ports " + in_quotes(range)
                                : "on all ports, or on a range that you give as BULKHEAD_PORTS,";
  return "Let " + protocol + " " + ports + " through the firewall";
}

bool check_ports(std::span<char* const> flags) {
  const std::string probe = shell_word(installation_prefix() + "/libexec/bulkhead-probe");
  const std::string or_else = ", or choose another network with BULKHEAD_INTERFACES.";
  for (const char* direction : {"up", "down"}) {
    const CommandOutput job = run_on_each_node(
        flags, "--transports tcp --on-failure abort -x BULKHEAD_FAILURE_TIMEOUT=5s " + probe +
                   " exchange " + direction + " 2>&1");
    if (job.succeeded) continue;
    std::fputs(job.text.c_str(), stderr);
    // MPI_Init waits for heartbeats, and the first message makes a connection.
    const bool failed_to_start = job.text.find("all ranks have started") == std::string::npos;
    if (failed_to_start && job.text.find("No heartbeat") == std::string::npos) {
      return fails("ports", "Not checked, since the ranks cannot start. They have said why.");
    }
    return fails("ports",
                 ports_to_open(failed_to_start ? "UDP" : "TCP") + " between the nodes" + or_else);
  }
  passes("ports", "TCP and UDP pass between the nodes");

  bool all_work = run_on_each_node(flags, probe + " exchange").succeeded
                      ? passes("network", "works")
                      : fails("network",
                              "The transports that were chosen do not reach all nodes. Check "
                              "their devices, or set BULKHEAD_TRANSPORTS=shm,tcp.");
  all_work &=
      run_on_each_node(flags, "--restarts 1 " + probe).succeeded
          ? passes("restarts", "the nodes reach mpiexec")
          : fails("restarts", "--restarts and --requeue cannot work. " + ports_to_open("TCP") +
                                  " from the nodes to " + own_host() + or_else);
  return all_work;
}

}  // namespace

void describe_node() {
  rlimit locked{}, files{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  getrlimit(RLIMIT_NOFILE, &files);
  const auto number = [](rlim_t limit) {
    return static_cast<std::int64_t>(std::min<rlim_t>(limit, no_limit));
  };
  std::printf("%s %s %" PRId64 " %" PRId64 " %ld %d\n", std::string(node_label).c_str(),
              own_host().c_str(), number(locked.rlim_cur), number(files.rlim_max),
              sysconf(_SC_NPROCESSORS_ONLN), rdma_hardware() != RdmaHardware::none);
}

bool check_site(std::span<char* const> mpiexec_flags) {
  bool all_work = check_slurm();
  passes("prterun", has_command("prterun")
                        ? "found"
                        : "not in PATH. Only jobs on other hosts outside Slurm need it.");
  const CommandOutput job =
      run_on_each_node(mpiexec_flags, shell_word(installation_prefix() + "/bin/bulkhead-info") +
                                          " " + std::string(node_probe_flag));
  const std::vector<NodeFacts> nodes = parse_node_facts(job.text);
  if (!job.succeeded || nodes.empty()) {
    return fails("nodes",
                 "mpiexec cannot run a program on each node, and has said why. All nodes need the "
                 "launcher's plugin, and this installation and directory at the same paths.");
  }
  passes("nodes", std::to_string(nodes.size()) + " reached");
  all_work &= check_locked_memory(nodes);
  all_work &= check_descriptors(nodes);
  if (nodes.size() > 1) return check_ports(mpiexec_flags) && all_work;
  passes("ports", "not checked. Run this in an allocation of several nodes, or add --host A,B.");
  return all_work;
}

}  // namespace bulkhead
