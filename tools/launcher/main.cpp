// mpiexec: checks all that can be checked before a rank starts, then runs the job.
#include <cstdio>
#include <cstdlib>

#include "core/bootstrap/speak.hpp"
#include "core/config/launch_variables.hpp"
#include "core/config/settings.hpp"
#include "core/report/journal.hpp"
#include "core/report/report_format.hpp"
#include "tools/installation.hpp"
#include "tools/launcher/callers_children.hpp"
#include "tools/launcher/hand_over.hpp"
#include "tools/launcher/other_mpis.hpp"
#include "tools/launcher/placement.hpp"
#include "tools/launcher/relay.hpp"
#include "tools/launcher/status_command.hpp"
#include "tools/launcher/supervisor.hpp"

namespace bulkhead {
namespace {

// The settings that ranks with these extra variables will have.
Settings checked_settings(const Environment& extra) {
  const Environment before = current_environment();
  for (const auto& [name, value] : extra) setenv(name.c_str(), value.c_str(), 1);
  Settings values;
  const std::string complaint = read_settings(values);
  if (!complaint.empty()) throw Refusal{complaint};
  for (const auto& [name, value] : extra) {
    if (const auto old = before.find(name); old != before.end()) {
      setenv(name.c_str(), old->second.c_str(), 1);
    } else {
      unsetenv(name.c_str());
    }
  }
  return values;
}

std::vector<Injection> checked_injections(const Options& options, const Settings& values) {
  const std::string library = library_file();
  const int nodes =
      options.launcher == Launcher::local ? 1 : static_cast<int>(options.hosts.size());
  auto injections =
      parse_injections(values.inject, {options.total_ranks(), nodes, library.c_str()});
  if (!injections) throw Refusal{take_cause(MPI_ERR_ARG)};
  return *injections;
}

void print_notes(const Options& options) {
  std::string ignored;
  for (const std::string& flag : options.ignored_flags) ignored += " " + flag;
  if (!ignored.empty()) speak("ignoring what has no meaning here:%s", ignored.c_str());
}

void print_plan(const Options& options) {
  if (options.launcher == Launcher::local) {
    std::printf("%d ranks on this machine\n", options.total_ranks());
    return;
  }
  std::string line;
  for (const std::string& word : launcher_command(options, {"PROGRAM"})) {
    line += (line.empty() ? "" : " ") + shell_word(word);
  }
  std::puts(line.c_str());
}

std::string wall_time_after(Nanoseconds delay) { return std::to_string(wall_now() + delay); }

// The ranks may have other working directories, so they get absolute paths.
void begin_report(Options& options) {
  const std::string file = report_file();
  if (file.empty()) return;
  const std::string folder = file + ".journal-" + wall_time_after(0);
  if (!open_journal(folder, "mpiexec").ok()) throw Refusal{take_cause(MPI_ERR_ARG)};
  options.set_for_all("BULKHEAD_REPORT", file);
  options.set_for_all(journal_variable, folder);
  for (const Program& program : options.programs) {
    for (const std::string& word : program.arguments) journal("argument", {}, {word});
  }
}

void check_restart_flags(const Options& options) {
  if (options.restarts == 0 && options.spare_nodes > 0 && options.spares == 0) {
    throw Refusal{"--spare-nodes has no use without --restarts or --spares."};
  }
  if (options.restarts == 0 && options.min_ranks > 0) {
    throw Refusal{"--min-ranks has no use without --restarts."};
  }
  if (options.requeue_margin > 0 && !options.requeues) {
    throw Refusal{"--requeue-margin has no use without --requeue."};
  }
}

// A job that can be restarted gains from an early verdict, even if its program cannot recover.
void settle_failure_timeout(Options& options, const Settings& common) {
  options.failure_timeout = common.failure_timeout;
  if (!options.fences()) return;
  if (common.failure_timeout == 0 && options.launcher != Launcher::local) {
    throw Refusal{
        "a job on several hosts cannot be restarted or requeued with the failure timeout "
        "off, since nothing would stop the ranks of a node that is cut off."};
  }
  if (common.failure_timeout_given) return;
  options.environment["BULKHEAD_FAILURE_TIMEOUT"] = duration_text(common.failure_timeout);
}

void follow_search_path(Program& program) {
  std::string& name = program.arguments.front();
  const std::string found = name.starts_with('/') ? "" : find_in_path(name, program.search_path);
  if (!found.empty()) name = found;
}

int launch(Options options) {
  if (!options.answer.empty()) return std::fputs(options.answer.c_str(), stdout) < 0;
  check_restart_flags(options);
  place_job(options);
  for (const auto& [name, value] : options.environment) {
    if (name.starts_with("BULKHEAD_")) setenv(name.c_str(), value.c_str(), 1);
  }
  warn_of_unknown_settings();
  const Settings common = checked_settings({});
  if (common.spares > 0 && options.programs.size() > 1) {
    throw Refusal{"a job of several programs cannot have spares, since a spare runs only one."};
  }
  options.environment[deadline_variable] =
      options.timeout > 0 ? wall_time_after(options.timeout) : "";
  options.environment[hang_timeout_variable] =
      options.hang_timeout > 0 ? std::to_string(options.hang_timeout) : "";
  options.environment[save_signal_variable] = options.requeues ? std::to_string(save_signal) : "";
  options.environment[universe_variable] =
      options.universe_size > 0 ? std::to_string(options.universe_size) : "";
  settle_failure_timeout(options, common);
  for (Program& program : options.programs) {
    follow_search_path(program);
    checked_injections(options, checked_settings(program.environment));
    program.environment.insert(options.environment.begin(), options.environment.end());
    redirect_to_bulkhead(program, options.front_end);
  }
  if (!options.quiet) print_notes(options);
  if (options.dry_run) {
    print_plan(options);
    return 0;
  }
  apply_core_limit(common.core_limit);
  const std::vector<Injection> injections = checked_injections(options, common);
  std::optional<TimeLimit> time_limit;
  if (options.requeues) time_limit.emplace(options.requeue_margin);
  // It will kill all that is below it.
  if (options.fences() && options.launcher == Launcher::local) leave_callers_children();
  begin_report(options);
  const JobResult result = supervise(options, common.on_failure, injections, time_limit);
  journal("exit", {result.status});
  if (journal_is_open) collect_journal(installation_prefix());
  if (result.is_to_be_requeued) requeue_and_wait();
  return result.status;
}

}  // namespace
}  // namespace bulkhead

int main(int argc, char** argv) {
  using namespace bulkhead;
  try {
    if (std::string_view(argv[0]).ends_with("bulkhead-status")) {
      return run_status_command({argv + 1, argv + argc});
    }
    if (argc == 2 && argv[1] == proxy_flag) return run_proxy();
    if (argc > 3 && argv[1] == spawn_proxy_flag) return run_spawn_proxy({argv + 2, argv + argc});
    return launch(parse_options({argv + 1, argv + argc}));
  } catch (const Refusal& refusal) {
    speak("%s", refusal.message.c_str());
    return refusal.status;
  }
}
