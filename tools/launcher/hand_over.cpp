#include "tools/launcher/hand_over.hpp"

#include <algorithm>
#include <set>

#include "core/config/launch_variables.hpp"
#include "core/config/words.hpp"
#include "tools/launcher/allocation.hpp"
#include "tools/launcher/rank_dealer.hpp"

namespace bulkhead {
namespace {

std::string joined(std::span<const std::string> words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ",") + word;
  return text;
}

void extend(Command& command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
}

// With a rank file, the proxies bind the ranks and say so.
bool launcher_reports_bindings(const Options& options) {
  return options.report_bindings && options.slot_list_of_rank.empty();
}

// Without --overlap a step holds all the CPUs of its nodes, and a second mpiexec waits for it.
bool shares_allocation(const Options& options) {
  // A shell that srun started holds the allocation's CPUs, and so does a step that has lost a node.
  if (!environment_value("SLURM_STEP_ID").empty() || options.restart > 0) return true;
  return std::ranges::none_of(options.launcher_arguments, [](const std::string& word) {
    return word == "--exact" || word.starts_with("--exclusive");
  });
}

// For one component's ranks. `hosts` has each one's, or is empty.
Command srun_flags(const Options& options, const SlurmComponent& component, int ranks,
                   std::span<const std::string> hosts, bool has_rank_0) {
  // An allocation that was made with --export=NONE would hand that on to srun.
  Command flags{"--mpi=" + options.slurm_plugin,
                "--no-kill",
                "--kill-on-bad-exit=0",
                "--wait=0",
                "--export=ALL",
                has_rank_0 ? "--input=0" : "--input=none",
                "--output=all",
                "--ntasks=" + std::to_string(ranks)};
  if (component.group() >= 0) flags.push_back("--het-group=" + std::to_string(component.group()));
  if (!hosts.empty()) {
    extend(flags, {"--distribution=arbitrary", "--nodelist=" + joined(hosts)});
  } else {
    const std::int64_t per_node = std::max(options.ranks_per_node, 1);
    const std::int64_t nodes = (ranks + per_node - 1) / per_node;
    if (nodes < component.nodes()) flags.push_back("--nodes=" + std::to_string(nodes));
    if (options.ranks_per_node > 0)
      flags.push_back("--ntasks-per-node=" + std::to_string(per_node));
    if (options.by_node) flags.emplace_back("--distribution=cyclic");
  }
  // Only when needed: it gives a step one CPU on each node.
  if (component.cpus() > 0 && ranks > component.cpus()) flags.emplace_back("--overcommit");
  if (shares_allocation(options)) flags.emplace_back("--overlap");
  if (options.cores_per_rank > 0) {
    flags.push_back("--cpus-per-task=" + std::to_string(options.cores_per_rank));
  }
  constexpr const char* bindings[] = {"", "none", "threads", "cores", "ldoms", "sockets"};
  const bool reports = launcher_reports_bindings(options);
  if (options.binding != Binding::automatic || reports) {
    flags.push_back(std::string("--cpu-bind=") + (reports ? "verbose," : "") +
                    bindings[static_cast<int>(options.binding)]);
  }
  return flags;
}

// Slurm numbers the ranks component by component.
std::vector<int> count_by_component(const std::vector<SlurmComponent>& components,
                                    std::span<const std::string> hosts) {
  if (components.size() == 1) return {static_cast<int>(hosts.size())};
  std::vector<int> counts;
  for (const SlurmComponent& component : components) {
    std::set<std::string> own;
    for (const Host& host : component.hosts()) own.insert(host.name);
    int& count = counts.emplace_back(0);
    for (; !hosts.empty() && own.contains(hosts.front()); hosts = hosts.subspan(1)) ++count;
  }
  if (hosts.empty()) return counts;
  throw Refusal{"cannot place a rank on " + in_quotes(hosts.front()) +
                ": in a heterogeneous allocation, name its hosts in the order of its components."};
}

Command srun_command(const Options& options, const Command& program) {
  const std::vector<SlurmComponent> components = slurm_components();
  std::span<const std::string> hosts = options.host_of_rank;
  const std::vector<int> counts =
      hosts.empty() ? options.ranks_of_component : count_by_component(components, hosts);
  Command command;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    if (counts[index] == 0) continue;
    const bool is_first = command.empty();
    const auto own = hosts.first(hosts.empty() ? 0 : counts[index]);
    hosts = hosts.subspan(own.size());
    command.emplace_back(is_first ? "srun" : ":");
    extend(command, srun_flags(options, components[index], counts[index], own, is_first));
    extend(command, options.launcher_arguments);
    extend(command, program);
  }
  return command;
}

// Whether prterun, given only each host's share, would put the ranks where we have.
bool follows_from_shares(const Options& options) {
  if (!options.by_node) return options.host_of_rank == ranks_host_by_host(options.hosts);
  for (std::size_t rank = 0; rank < options.host_of_rank.size(); ++rank) {
    if (options.host_of_rank[rank] != options.hosts[rank % options.hosts.size()].name) return false;
  }
  return true;
}

Command prterun_command(const Options& options, const Command& program,
                        const Environment& variables) {
  Command command{"prterun", "--runtime-options", "recoverable,notifyerrors", "-n",
                  std::to_string(options.total_ranks())};
  const bool is_rank_by_rank = options.fences() || !follows_from_shares(options) ||
                               std::any_of(options.programs.begin(), options.programs.end(),
                                           [](const Program& each) { return !each.hosts.empty(); });
  std::vector<std::string> shares;
  for (const Host& host : options.hosts) {
    shares.push_back(host.name + ":" + std::to_string(host.slots));
  }
  if (!shares.empty()) {
    extend(command, {"--host", joined(is_rank_by_rank ? options.host_of_rank : shares)});
  }
  std::string mapping = is_rank_by_rank ? "seq" : options.by_node ? "node" : "slot";
  mapping += ":oversubscribe";
  if (options.cores_per_rank > 0) mapping += ":pe=" + std::to_string(options.cores_per_rank);
  // PRRTE would bind by default without knowing whether the ranks fit.
  constexpr const char* bindings[] = {"none", "none", "hwthread", "core", "numa", "package"};
  extend(command,
         {"--map-by", mapping, "--bind-to",
          options.cores_per_rank > 0 ? "core" : bindings[static_cast<int>(options.binding)]});
  if (launcher_reports_bindings(options)) extend(command, {"--display", "bindings"});
  if (geteuid() == 0) command.emplace_back("--allow-run-as-root");
  for (const auto& variable : variables) extend(command, {"-x", variable.first});
  extend(command, options.launcher_arguments);
  extend(command, program);
  return command;
}

}  // namespace

Command launcher_command(const Options& options, const Command& program,
                         const Environment& variables) {
  return options.launcher == Launcher::srun ? srun_command(options, program)
                                            : prterun_command(options, program, variables);
}

Environment launcher_environment(const Options& options) {
  Environment variables = current_environment();
  variables.erase(step_variable);  // The proxies are in another step, but their variables are new.
  if (options.launcher != Launcher::srun) return variables;
  // Some sites have Slurm 24.11 and later kill a whole step when one task runs out of memory.
  variables.try_emplace("SLURM_OOM_KILL_STEP", "0");
  // If mpiexec is itself a rank of some job, these would hide the step's own PMI-2 server.
  for (const char* name : {"PMIX_NAMESPACE", "PMIX_RANK", "MPI_LOCALNRANKS"}) variables.erase(name);
  // srun would warn that it does not fit the hosts that we list.
  const auto per_node = parse_integer(environment_value("SLURM_NTASKS_PER_NODE"));
  if (std::ranges::any_of(options.hosts,
                          [&](const Host& host) { return host.slots != per_node; })) {
    variables.erase("SLURM_NTASKS_PER_NODE");
  }
  // They are out of date once the job has lost a node.
  if (options.fences()) {
    for (const char* name : {"SLURM_NNODES", "SLURM_JOB_NUM_NODES"}) variables.erase(name);
  }
  return variables;
}

}  // namespace bulkhead
