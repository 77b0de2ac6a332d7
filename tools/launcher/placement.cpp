#include "tools/launcher/placement.hpp"

#include <algorithm>

#include "core/bootstrap/speak.hpp"
#include "core/config/words.hpp"
#include "tools/launcher/allocation.hpp"
#include "tools/launcher/rank_dealer.hpp"
#include "tools/launcher/rank_file.hpp"
#include "tools/launcher/slurm_job.hpp"
#include "tools/launcher/soft_counts.hpp"
#include "tools/launcher/this_machine.hpp"
#include "tools/launcher/wording.hpp"
#include "tools/slurm_plugin.hpp"

namespace bulkhead {
namespace {

bool later_programs_name_hosts(const Options& options) {
  return std::any_of(options.programs.begin() + 1, options.programs.end(),
                     [](const Program& program) { return !program.hosts.empty(); });
}

std::vector<Host> hosts_at_hand(const Options& options) {
  if (options.launcher == Launcher::local || !in_slurm_allocation()) return {{own_host(), 1}};
  std::vector<Host> hosts;
  for (const SlurmComponent& component : slurm_components()) {
    const std::vector<Host> more = component.hosts();
    hosts.insert(hosts.end(), more.begin(), more.end());
  }
  return hosts;
}

// Each lost node has used up a spare, so that the later commands of a script keep their size.
void allow_for_lost_nodes(Options& options) {
  if (options.launcher == Launcher::local || !in_slurm_allocation()) return;
  const std::vector<std::string> lost = forget_lost_nodes();
  if (lost.empty()) return;
  speak("the allocation no longer has %s", listed(lost).c_str());
  // The user has counted the nodes.
  if (!options.hosts.empty() || !options.programs.front().hosts.empty()) return;
  options.spare_nodes = std::max(options.spare_nodes - static_cast<int>(lost.size()), 0);
}

// The first program's hosts also serve the programs that name none.
void settle_common_hosts(Options& options) {
  std::vector<Host>& hosts = options.hosts;
  if (hosts.empty()) hosts = std::exchange(options.programs.front().hosts, {});
  const bool schedules = options.launcher != Launcher::local;
  // Other schedulers than Slurm list their allocation in a file.
  for (const char* name : {"PBS_NODEFILE", "LSB_DJOB_HOSTFILE"}) {
    const std::string path = environment_value(name);
    if (hosts.empty() && !path.empty() && schedules && !in_slurm_allocation()) {
      add_host_file(hosts, path);
    }
  }
  if (hosts.empty() && later_programs_name_hosts(options)) hosts = hosts_at_hand(options);
}

void refuse_beside_rank_file(bool is_given, const std::string& what) {
  if (is_given)
    throw Refusal{"a rank file places and binds every rank, so " + what +
                  " cannot be used with it."};
}

// The file's hosts become the job's, with an entry for each rank.
void follow_rank_file(Options& options) {
  refuse_beside_rank_file(options.ranks_per_node > 0 || options.by_node, "-ppn or --map-by");
  refuse_beside_rank_file(options.spare_nodes > 0 || options.min_ranks > 0,
                          "--spare-nodes or --min-ranks");
  refuse_beside_rank_file(options.cores_per_rank > 0, "--cpus-per-rank");
  refuse_beside_rank_file(
      std::ranges::any_of(options.programs,
                          [](const Program& each) { return !each.hosts.empty(); }),
      "a program's own hosts");
  const std::vector<Host> at_hand =
      options.hosts.empty() ? hosts_at_hand(options) : distinct_hosts(options.hosts);
  RankFile file = read_rank_file(options.rank_file, at_hand);
  options.hosts.clear();
  for (const std::string& name : file.host_of_rank) options.hosts.push_back({name, 1});
  if (options.binding != Binding::none) {
    options.slot_list_of_rank = std::move(file.slot_list_of_rank);
  }
  options.binding = Binding::none;  // For srun and prterun.
}

// The last hosts that no program names for itself.
void hold_spares_back(Options& options) {
  if (options.launcher == Launcher::srun && slurm_components().size() > 1) {
    throw Refusal{"--spare-nodes cannot be used in a heterogeneous allocation."};
  }
  if (options.hosts.empty()) options.hosts = hosts_at_hand(options);
  std::vector<Host> hosts = distinct_hosts(options.hosts);
  const std::size_t all = hosts.size();
  // The batch script's node cannot be replaced, so it must not be the only one with ranks.
  if (std::ssize(hosts) == options.spare_nodes + 1 && hosts.front().name == own_batch_host()) {
    std::rotate(hosts.begin(), hosts.begin() + 1, hosts.end());
  }
  const auto is_named = [&](const Host& host) {
    return std::ranges::any_of(options.programs, [&](const Program& program) {
      return std::ranges::count(program.hosts, host.name, &Host::name) > 0;
    });
  };
  for (auto host = hosts.end(); host != hosts.begin() && hosts.size() > 1 &&
                                std::ssize(options.spare_hosts) < options.spare_nodes;) {
    if (is_named(*--host)) continue;
    options.spare_hosts.insert(options.spare_hosts.begin(), *host);
    std::erase_if(options.hosts, [&](const Host& entry) { return entry.name == host->name; });
    host = hosts.erase(host);
  }
  if (std::ssize(options.spare_hosts) == options.spare_nodes) return;
  throw Refusal{"--spare-nodes " + std::to_string(options.spare_nodes) +
                " leaves too few nodes for the ranks: there " +
                (all == 1 ? "is only one." : "are " + std::to_string(all) + " in all.")};
}

void choose_launcher(Options& options) {
  std::vector<Host> named = options.hosts;
  for (const Program& program : options.programs) {
    named.insert(named.end(), program.hosts.begin(), program.hosts.end());
  }
  named = distinct_hosts(named);
  const auto other = std::find_if_not(named.begin(), named.end(), is_this_machine);
  const bool all_here = other == named.end();
  if (options.launcher == Launcher::local && !all_here) {
    throw Refusal{"--launcher local cannot start ranks on " + in_quotes(other->name) + "."};
  }
  if (options.launcher != Launcher::automatic) return;
  if (in_slurm_allocation() && (named.empty() || !all_here)) {
    options.launcher = Launcher::srun;
  } else {
    options.launcher = all_here ? Launcher::local : Launcher::prterun;
  }
}

std::int64_t slots_of(const Options& options, const std::vector<Host>& hosts) {
  std::int64_t slots = 0;
  for (const Host& host : distinct_hosts(hosts)) {
    slots +=
        std::min(options.ranks_per_node > 0 ? options.ranks_per_node : host.slots, host.max_slots);
  }
  return slots;
}

std::int64_t slots_of(const Options& options, const SlurmComponent& component) {
  return options.ranks_per_node > 0 ? options.ranks_per_node * component.nodes()
                                    : component.tasks();
}

std::int64_t common_slots(const Options& options) {
  if (!options.hosts.empty()) return slots_of(options, options.hosts);
  if (options.launcher != Launcher::srun) return options.ranks_per_node;
  std::int64_t slots = 0;
  for (const SlurmComponent& component : slurm_components()) slots += slots_of(options, component);
  return slots;
}

std::int64_t default_ranks(const Options& options, std::size_t index) {
  const std::vector<Program>& programs = options.programs;
  if (!programs[index].hosts.empty()) return slots_of(options, programs[index].hosts);
  const auto sharers = std::count_if(programs.begin(), programs.end(),
                                     [](const Program& program) { return program.hosts.empty(); });
  if (sharers == 1) return common_slots(options);
  const std::vector<SlurmComponent> components = slurm_components();
  const bool has_component = options.launcher == Launcher::srun && options.hosts.empty() &&
                             components.size() == programs.size();
  return has_component ? slots_of(options, components[index]) : 1;
}

void settle_ranks(Options& options, std::size_t index) {
  Program& program = options.programs[index];
  const std::int64_t slots = default_ranks(options, index);
  if (std::vector<int>& counts = program.soft_counts; !counts.empty()) {
    std::erase_if(counts, [&](int count) { return program.ranks > 0 && count > program.ranks; });
    if (counts.empty()) {
      throw Refusal{"-soft allows no number of ranks up to " + std::to_string(program.ranks) + "."};
    }
    const bool has_own_slots = options.programs.size() == 1 || !program.hosts.empty();
    program.ranks = choose_soft_count(counts, has_own_slots ? slots : 0);
  } else if (program.ranks == 0) {
    const int spares = options.spare_hosts.empty() ? options.spares : 0;
    program.ranks = static_cast<int>(std::clamp<std::int64_t>(slots - spares, 1, most_ranks + 1));
  }
}

// Starting the ranks ourselves is quicker, and lets them spawn.
void stand_in_for_srun(Options& options) {
  if (!options.launcher_arguments.empty() || !holds_whole_allocation()) return;
  const std::string node = environment_value("SLURMD_NODENAME");
  if (std::ranges::count(options.hosts, node, &Host::name) < std::ssize(options.hosts)) return;
  options.launcher = Launcher::local;
  options.stands_in_for_srun = true;
  if (options.universe_size == 0)
    options.universe_size = static_cast<int>(slurm_components()[0].tasks());
}

void check_room(const Options& options, int ranks, std::int64_t slots) {
  if (options.ranks_per_node == 0 || slots == 0 || ranks <= slots) return;
  throw Refusal{std::to_string(ranks) + " ranks at " + std::to_string(options.ranks_per_node) +
                " to a host need more hosts. Name them with --host or --hostfile."};
}

// A count that was written for all the nodes would crowd the rest, unnoticed.
void check_room_beside_spares(const Options& options, int ranks) {
  const std::int64_t slots = slots_of(options, options.hosts);
  if (ranks <= slots || ranks > slots + slots_of(options, options.spare_hosts)) return;
  throw Refusal{std::to_string(ranks) + " ranks do not fit the " + std::to_string(slots) +
                " slots that --spare-nodes leaves. Ask for fewer ranks, or for more nodes."};
}

void place_on_hosts(Options& options) {
  int sharing = 0;
  for (const Program& program : options.programs) {
    if (program.hosts.empty()) sharing += program.ranks;
  }
  check_room_beside_spares(options, sharing);
  RankDealer dealer(options);
  const auto deal = [&](const std::vector<Host>& hosts, int ranks) {
    check_room(options, ranks, slots_of(options, hosts));
    return dealer.deal(hosts, ranks);
  };
  // These go first, since they have fewer hosts to choose from.
  std::vector<std::vector<std::string>> own;
  for (const Program& program : options.programs) {
    own.push_back(deal(program.hosts, program.hosts.empty() ? 0 : program.ranks));
  }
  const std::vector<std::string> common = deal(options.hosts, sharing);
  std::vector<std::string>& names = options.host_of_rank;
  auto next = common.begin();
  for (std::size_t index = 0; index < own.size(); ++index) {
    const int shared = own[index].empty() ? options.programs[index].ranks : 0;
    names.insert(names.end(), own[index].begin(), own[index].end());
    names.insert(names.end(), next, next + shared);
    next += shared;
  }
  options.hosts = shares_of(names);
}

// Each component is filled in turn, and more ranks than slots go round again.
void place_on_components(Options& options) {
  std::vector<int> slots;
  for (const SlurmComponent& component : slurm_components()) {
    slots.push_back(
        static_cast<int>(std::clamp<std::int64_t>(slots_of(options, component), 1, most_ranks)));
  }
  options.ranks_of_component.assign(slots.size(), 0);
  for (int left = options.total_ranks(), turn = 0; left > 0; ++turn) {
    const int dealt = std::min(left, slots[turn % slots.size()]);
    options.ranks_of_component[turn % slots.size()] += dealt;
    left -= dealt;
  }
}

void place_ranks(Options& options) {
  const int total = options.total_ranks();
  if (!options.rank_file.empty() && total > std::ssize(options.hosts)) {
    throw Refusal{"the rank file " + in_quotes(options.rank_file) + " has no line for rank " +
                  std::to_string(options.hosts.size()) + "."};
  }
  // To replace a node, we must know which ranks it has.
  if (options.fences() && options.launcher != Launcher::local && options.hosts.empty()) {
    options.hosts = hosts_at_hand(options);
  }
  if (!options.hosts.empty()) return place_on_hosts(options);
  check_room(options, total, common_slots(options));
  if (options.launcher == Launcher::srun) place_on_components(options);
}

// Spares go on the spare nodes if there are any, and otherwise after the other ranks.
void place_ranks_and_spares(Options& options) {
  options.set_for_all("BULKHEAD_SPARES", std::to_string(options.spares));
  const bool are_apart = !options.spare_hosts.empty();
  if (are_apart) place_ranks(options);
  options.programs.back().ranks += options.spares;
  if (!are_apart) return place_ranks(options);
  Options in_turn = options;
  in_turn.by_node = true;
  for (std::string& name : RankDealer(in_turn).deal(options.spare_hosts, options.spares)) {
    options.host_of_rank.push_back(std::move(name));
  }
  options.hosts = shares_of(options.host_of_rank);
}

}  // namespace

void place_job(Options& options) {
  const bool has_choice = options.launcher == Launcher::automatic;
  allow_for_lost_nodes(options);
  settle_common_hosts(options);
  if (!options.rank_file.empty()) follow_rank_file(options);
  choose_launcher(options);
  if (options.spare_nodes > 0) hold_spares_back(options);
  for (std::size_t index = 0; index < options.programs.size(); ++index)
    settle_ranks(options, index);
  options.spares > 0 ? place_ranks_and_spares(options) : place_ranks(options);
  if (has_choice && options.launcher == Launcher::srun) stand_in_for_srun(options);
  if (options.launcher == Launcher::srun) {
    options.slurm_plugin = SlurmPluginProbe("pmix").is_refused() ? "pmi2" : "pmix";
  }
}

}  // namespace bulkhead
