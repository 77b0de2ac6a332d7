// mpiexec's command line.
#pragma once

#include <span>

#include "tools/launcher/child.hpp"
#include "tools/launcher/hosts.hpp"
#include "tools/launcher/rank_output.hpp"
#include "tools/library_names.hpp"

namespace bulkhead {

enum class Binding : std::uint8_t { automatic, none, hwthread, core, numa, package };
enum class Launcher : std::uint8_t { automatic, local, srun, prterun };

struct Options {
  std::vector<Program> programs;  // `ranks` is 0 where the user gave none.
  Environment environment;        // For all programs.
  // `place_job` fills these: the first two if hosts were named, else the third under Slurm.
  // Until then, `hosts` are those that were named for all lines of a configuration file.
  std::vector<Host> hosts;  // Each with its share of the ranks as its slots.
  std::vector<std::string> host_of_rank;
  std::vector<int> ranks_of_component;
  std::vector<Host> spare_hosts;               // Those of `spare_nodes` that have not been used.
  std::vector<std::string> slot_list_of_rank;  // From the rank file, if there is one.
  bool stands_in_for_srun = false;  // The allocation is this node alone, and we start the ranks.
  std::string slurm_plugin;         // For srun's --mpi.

  std::string config_file;
  std::string rank_file;
  int universe_size = 0;  // 0: the launcher's.
  int ranks_per_node = 0;
  bool by_node = false;
  Binding binding = Binding::automatic;
  int cores_per_rank = 0;
  bool report_bindings = false;
  Launcher launcher = Launcher::automatic;
  std::vector<std::string> launcher_arguments;
  Nanoseconds timeout = 0;
  Nanoseconds hang_timeout = 0;
  Nanoseconds failure_timeout = 0;  // From the settings.
  int restarts = 0;
  int restart = 0;  // The number of the attempt that these options are for.
  int spares = 0;   // After `place_job` they are the last ranks of the one program.
  int spare_nodes = 0;
  int min_ranks = 0;  // 0: all of them.
  bool requeues = false;
  Nanoseconds requeue_margin = 0;  // 0: by the time limit.
  bool tag_output = false;
  OutputPattern output_files;
  OutputPattern error_files;
  bool forwards_input = true;
  const FrontEnd* front_end = nullptr;  // For programs that do not show which they need.
  bool dry_run = false;
  bool quiet = false;
  std::vector<std::string> ignored_flags;
  std::string answer;  // For --help and --version: print this, and start nothing.

  int total_ranks() const;
  void set_for_all(const std::string& name, const std::string& value);
  // The job may be started again, so its ranks must be known to be gone.
  bool fences() const { return restarts > 0 || requeues; }
};

Options parse_options(std::span<char* const> words);

}  // namespace bulkhead
