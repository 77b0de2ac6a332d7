#include "runtime/spawn.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "core/base/process.hpp"
#include "core/bootstrap/launcher.hpp"
#include "core/bootstrap/pmix_client.hpp"
#include "core/config/portable_variables.hpp"
#include "core/config/survival.hpp"
#include "core/config/words.hpp"
#include "core/report/report_format.hpp"

namespace bulkhead {
namespace {

// The mpiexec processes that this one has started, which nobody else will reap. They outlive the
// runtime, and a fixed array outlives the exit handlers too.
struct Spawners {
  std::mutex mutex;
  std::array<pid_t, 256> pids{};
};
constinit Spawners spawners;

// With the mutex held.
void reap_spawners() {
  for (pid_t& pid : spawners.pids) {
    if (pid != 0 && waitpid(pid, nullptr, WNOHANG) != 0) pid = 0;
  }
}

std::vector<std::string> variables_starting_with(std::string_view prefix) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with(prefix) && !variable.starts_with("_BULKHEAD_")) {
      variables.emplace_back(variable);
    }
  }
  return variables;
}

Result<int> start_mpiexec(const std::vector<SpawnedProgram>& programs,
                          const std::vector<std::string>& inherited) {
  // By name only: a command line is public, and the port's name holds its key.
  std::vector<std::string> command{library_prefix() + "/bin/mpiexec",
                                   "--launcher",
                                   "local",
                                   "--stdin",
                                   "none",
                                   "--bind-to",
                                   "none",
                                   "-x",
                                   parent_variable};
  for (const SpawnedProgram& program : programs) {
    if (&program != &programs.front()) command.emplace_back(":");
    if (!program.host.empty()) command.insert(command.end(), {"--host", program.host});
    if (!program.initial_handler.empty()) {
      command.insert(command.end(), {"-env", initial_handler_variable, program.initial_handler});
    }
    command.insert(command.end(),
                   {"-n", std::to_string(program.ranks), "-wdir", program.directory, "--"});
    for (const std::string& argument : program.arguments) {
      if (argument == ":") {
        return fail(MPI_ERR_SPAWN, "the argument \":\" needs the parent to run under mpiexec");
      }
      command.push_back(argument);
    }
  }
  std::vector<std::string> variables = variables_starting_with("");
  std::erase_if(variables, [](const std::string& entry) {
    // The one names the parent's ranks, and the other the parent's file.
    return entry.starts_with("BULKHEAD_INJECT=") || entry.starts_with("BULKHEAD_REPORT=");
  });
  variables.insert(variables.end(), inherited.begin(), inherited.end());

  reap_spawners();
  pid_t* const slot = std::ranges::find(spawners.pids, 0);
  if (slot == spawners.pids.end()) {
    return fail(MPI_ERR_SPAWN, "more than %zu spawned jobs at once need mpiexec",
                spawners.pids.size());
  }
  const int error = posix_spawn(slot, command[0].c_str(), nullptr, nullptr,
                                c_strings(command).data(), c_strings(variables).data());
  if (error == 0) return *slot;
  *slot = 0;
  return fail(MPI_ERR_SPAWN, "cannot run %s: %s", command[0].c_str(), std::strerror(error));
}

bool can_be_found(const SpawnedProgram& program) {
  const std::string& name = program.arguments.front();
  if (name.starts_with('/')) return access(name.c_str(), X_OK) == 0;
  const char* path = std::getenv("PATH");
  Words folders = split(path ? path : "", ":");
  folders.push_back(program.directory);
  return std::any_of(folders.begin(), folders.end(), [&](std::string_view folder) {
    return access((std::string(folder) + "/" + name).c_str(), X_OK) == 0;
  });
}

// Through their proxies, an mpiexec that has handed over to prterun learns how the children end.
// A program that seems to be missing is left to prterun, which says so at once.
std::vector<SpawnedProgram> below_proxies(std::vector<SpawnedProgram> programs) {
  if (!std::all_of(programs.begin(), programs.end(), can_be_found)) return programs;
  std::int64_t size = 0;
  for (const SpawnedProgram& program : programs) size += program.ranks;
  for (SpawnedProgram& program : programs) {
    program.arguments.insert(
        program.arguments.begin(),
        {library_prefix() + "/bin/mpiexec", std::string(spawn_proxy_flag), std::to_string(size)});
  }
  return programs;
}

}  // namespace

Result<int> spawn_job(const std::vector<SpawnedProgram>& programs, const std::string& parent_port,
                      bool replacements, SpawnWaiter& waiter) {
  const std::lock_guard lock(spawners.mutex);
  const std::vector<std::string> inherited = {
      parent_variable + ("=" + parent_port),
      std::string(replacement_variable) + (replacements ? "=1" : "=0"),
      std::string(parent_recovers_variable) + (job_shows_recovery() ? "=1" : "=0")};
  if (launch_protocol() == LaunchProtocol::none) return start_mpiexec(programs, inherited);
  if (launcher_is_slurm()) {
    return fail(MPI_ERR_SPAWN,
                "Slurm cannot start new processes. Start spare ranks with the job instead");
  }
  std::vector<std::string> variables = variables_starting_with("BULKHEAD_");
  const bool is_remote = spawns_may_be_remote();
  if (is_remote) {  // prterun has no environment of the user's to give them.
    variables = variables_starting_with("");
    std::erase_if(variables, [](const std::string& entry) {
      return !is_portable_variable(entry.substr(0, entry.find('=')));
    });
  }
  variables.insert(variables.end(), inherited.begin(), inherited.end());
  send_report({.kind = ReportKind::spawning});
  BULKHEAD_TRY(pmix::spawn(is_remote && has_mpiexec() ? below_proxies(programs) : programs,
                           variables, waiter));
  return 0;
}

bool spawns_may_be_remote() {
  const char* job_name = std::getenv("PMIX_NAMESPACE");
  return job_name && pmix::server_named() && !pmix::server_is_slurm() &&
         !std::string_view(job_name).starts_with("bulkhead-");
}

Status check_spawner(int pid) {
  if (pid == 0) return {};
  const std::lock_guard lock(spawners.mutex);
  reap_spawners();
  if (std::ranges::find(spawners.pids, pid) != spawners.pids.end()) return {};
  return fail(MPI_ERR_SPAWN, "the new processes ended before they had started MPI");
}

}  // namespace bulkhead
