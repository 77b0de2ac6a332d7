#include "tools/launcher/placement.hpp"

#include <algorithm>

#include "core/launch/words.hpp"

namespace bulkhead {
namespace {

using Command = std::vector<std::string>;

bool in_slurm_allocation() { return !environment_value("SLURM_JOB_ID").empty(); }

std::int64_t slurm_number(const char* name) {
  return parse_integer(environment_value(name)).value_or(0);
}

// Slurm writes a count for each node, as in "4(x2),8".
std::int64_t slurm_total(const char* name) {
  const std::string text = environment_value(name);
  std::int64_t total = 0;
  for (const std::string_view item : split(text, ",")) {
    const Words numbers = split(item, "(x)");
    if (numbers.empty()) continue;
    total += parse_integer(numbers[0]).value_or(0) *
             (numbers.size() > 1 ? parse_integer(numbers[1]).value_or(1) : 1);
  }
  return total;
}

// Other schedulers list their allocation in a file.
void adopt_scheduler_hosts(Options& options) {
  for (const char* name : {"PBS_NODEFILE", "LSB_DJOB_HOSTFILE"}) {
    const std::string path = environment_value(name);
    if (options.hosts.empty() && !path.empty()) add_host_file(options.hosts, path);
  }
}

void choose_launcher(Options& options) {
  if (options.launcher != Launcher::local && !in_slurm_allocation()) adopt_scheduler_hosts(options);
  const auto other = std::find_if_not(options.hosts.begin(), options.hosts.end(), is_this_machine);
  const bool all_here = other == options.hosts.end();
  if (options.launcher == Launcher::local && !all_here) {
    throw Refusal{"--launcher local cannot start ranks on " + in_quotes(other->name) + "."};
  }
  if (options.launcher != Launcher::automatic) return;
  if (in_slurm_allocation() && (options.hosts.empty() || !all_here)) {
    options.launcher = Launcher::srun;
  } else {
    options.launcher = all_here ? Launcher::local : Launcher::prterun;
  }
}

std::int64_t default_ranks(const Options& options) {
  std::int64_t slots = 0;
  for (const Host& host : options.hosts) slots += host.slots;
  if (slots > 0) return slots;
  if (options.launcher != Launcher::srun) return options.ranks_per_node;
  if (options.ranks_per_node > 0) {
    return options.ranks_per_node * slurm_number("SLURM_JOB_NUM_NODES");
  }
  return slurm_total("SLURM_TASKS_PER_NODE");
}

std::string joined(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ",") + word;
  return text;
}

std::vector<std::string> host_of_each_rank(const Options& options) {
  std::vector<std::string> names;
  if (!options.by_node) {
    for (const Host& host : options.hosts) names.insert(names.end(), host.slots, host.name);
  }
  while (std::ssize(names) < options.total_ranks()) {
    names.push_back(options.hosts[names.size() % options.hosts.size()].name);
  }
  return names;
}

Command srun_command(const Options& options) {
  const int ranks = options.total_ranks();
  Command command{"srun",     "--mpi=pmix", "--no-kill",    "--kill-on-bad-exit=0",
                  "--wait=0", "--input=0",  "--output=all", "--ntasks=" + std::to_string(ranks)};
  if (!options.hosts.empty()) {
    command.insert(command.end(), {"--distribution=arbitrary",
                                   "--nodelist=" + joined(host_of_each_rank(options))});
  } else {
    const std::int64_t per_node = std::max(options.ranks_per_node, 1);
    const std::int64_t nodes = (ranks + per_node - 1) / per_node;
    if (nodes < slurm_number("SLURM_JOB_NUM_NODES")) {
      command.push_back("--nodes=" + std::to_string(nodes));
    }
    if (options.ranks_per_node > 0)
      command.push_back("--ntasks-per-node=" + std::to_string(per_node));
    if (options.by_node) command.emplace_back("--distribution=cyclic");
  }
  // Only when needed: it gives a step one CPU on each node.
  const std::int64_t cpus = slurm_total("SLURM_JOB_CPUS_PER_NODE");
  if (cpus > 0 && ranks > cpus) command.emplace_back("--overcommit");
  // A shell that srun started holds the allocation's CPUs.
  if (!environment_value("SLURM_STEP_ID").empty()) command.emplace_back("--overlap");
  if (options.cores_per_rank > 0) {
    command.push_back("--cpus-per-task=" + std::to_string(options.cores_per_rank));
  }
  constexpr const char* bindings[] = {"", "none", "threads", "cores", "ldoms", "sockets"};
  if (options.binding != Binding::automatic || options.report_bindings) {
    command.push_back(std::string("--cpu-bind=") + (options.report_bindings ? "verbose," : "") +
                      bindings[static_cast<int>(options.binding)]);
  }
  return command;
}

Command prterun_command(const Options& options) {
  Command command{"prterun", "--runtime-options", "recoverable,notifyerrors", "-n",
                  std::to_string(options.total_ranks())};
  std::vector<std::string> shares;
  for (const Host& host : options.hosts)
    shares.push_back(host.name + ":" + std::to_string(host.slots));
  if (!shares.empty()) command.insert(command.end(), {"--host", joined(shares)});
  std::string mapping = options.by_node ? "node:oversubscribe" : "slot:oversubscribe";
  if (options.cores_per_rank > 0) mapping += ":pe=" + std::to_string(options.cores_per_rank);
  // PRRTE would bind by default without knowing whether the ranks fit.
  constexpr const char* bindings[] = {"none", "none", "hwthread", "core", "numa", "package"};
  command.insert(
      command.end(),
      {"--map-by", mapping, "--bind-to",
       options.cores_per_rank > 0 ? "core" : bindings[static_cast<int>(options.binding)]});
  if (options.report_bindings) command.insert(command.end(), {"--display", "bindings"});
  if (geteuid() == 0) command.emplace_back("--allow-run-as-root");
  return command;
}

}  // namespace

void place_job(Options& options) {
  choose_launcher(options);
  for (Host& host : options.hosts) {
    if (options.ranks_per_node > 0) host.slots = options.ranks_per_node;
  }
  const std::int64_t ranks = options.programs.size() == 1 ? default_ranks(options) : 1;
  for (Program& program : options.programs) {
    if (program.ranks == 0) {
      program.ranks = static_cast<int>(std::clamp<std::int64_t>(ranks, 1, most_ranks + 1));
    }
  }
  const int total = options.total_ranks();
  if (options.ranks_per_node > 0 && default_ranks(options) > 0 && total > default_ranks(options)) {
    throw Refusal{std::to_string(total) + " ranks at " + std::to_string(options.ranks_per_node) +
                  " to a host need more hosts. Name them with --host or --hostfile."};
  }
  if (!options.hosts.empty()) options.hosts = share_out(options.hosts, total, options.by_node);
}

std::vector<std::string> launcher_command(const Options& options) {
  Command command =
      options.launcher == Launcher::srun ? srun_command(options) : prterun_command(options);
  command.insert(command.end(), options.launcher_arguments.begin(),
                 options.launcher_arguments.end());
  return command;
}

}  // namespace bulkhead
