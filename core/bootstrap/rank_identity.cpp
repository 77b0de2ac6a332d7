#include "core/bootstrap/rank_identity.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

#include "core/base/descriptor.hpp"
#include "core/bootstrap/launcher.hpp"
#include "core/config/launch_variables.hpp"
#include "core/config/rank_variables.hpp"
#include "core/config/words.hpp"

namespace bulkhead {
namespace {

// There are two marks. This one, "MARK PID", survives a change of parent. The other is a named
// mapping, for a child that is given an older copy of the environment, such as Python's os.environ.
constexpr char taken_variable[] = "_BULKHEAD_RANK_TAKEN";

std::string rank_mark() {
  return "bulkhead-rank-" + std::to_string(job_id_of(std::getenv(job_name_variable()))) + "-" +
         std::getenv(rank_variable()) + " ";
}

std::string process_file(long pid, const char* name) {
  std::string text;
  const std::string path = "/proc/" + std::to_string(pid) + "/" + name;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return text;
  char buffer[4096];
  for (ssize_t got = 0; (got = read(file.get(), buffer, sizeof buffer)) > 0;) {
    text.append(buffer, got);
  }
  return text;
}

long parent_of(long pid) {
  constexpr std::string_view label = "\nPPid:";
  const std::string status = process_file(pid, "status");
  const std::size_t at = status.find(label);
  return at == std::string::npos ? 0 : std::strtol(&status[at + label.size()], nullptr, 10);
}

bool rank_is_taken() {
  const std::string mark = rank_mark();
  const char* taken = std::getenv(taken_variable);
  if (taken && std::string_view(taken).starts_with(mark)) {
    return taken != mark + std::to_string(getpid());
  }
  const std::string in_job =
      std::string(job_name_variable()) + "=" + std::getenv(job_name_variable());
  for (long pid = getppid(); process_file(pid, "environ").find(in_job) != std::string::npos;
       pid = parent_of(pid)) {
    if (process_file(pid, "maps").find(mark) != std::string::npos) return true;
  }
  return false;
}

enum class Shell : std::uint8_t { none, interactive, with_command };

// One that runs a script counts as none.
Shell kind_of_shell(long pid) {
  const std::string command = process_file(pid, "cmdline");
  const Words words = split(command, std::string(1, '\0'));
  if (words.empty()) return Shell::none;
  const Words shells = split("sh bash dash zsh ksh csh tcsh fish", " ");
  // The name of a login shell begins with a dash.
  const std::string_view name = words[0].substr(words[0].find_last_of("/-") + 1);
  if (std::ranges::count(shells, name) == 0) return Shell::none;
  const auto is_flag = [](std::string_view word) { return word.starts_with('-'); };
  if (std::all_of(words.begin() + 1, words.end(), is_flag)) return Shell::interactive;
  return std::ranges::count(words, "-c") > 0 ? Shell::with_command : Shell::none;
}

// Whether this program was started from the shell of `srun --pty`. That shell is the first task of
// a step that may have several, but the others are not running this program.
bool is_below_srun_shell() {
  const char* task_text = std::getenv("SLURM_TASK_PID");
  if (!task_text || !std::getenv("SLURM_PTY_PORT")) return false;
  const Shell shell = kind_of_shell(std::strtol(task_text, nullptr, 10));
  if (shell == Shell::none) return false;
  // With PMIx or PMI-2, tasks that all have a command can form a job.
  if (launch_protocol() != LaunchProtocol::none) {
    return launcher_is_slurm() && shell == Shell::interactive;
  }
  // MPICH's launcher, which may have been started from that shell, sets this. Slurm does not.
  if (std::getenv("MPI_LOCALNRANKS")) return false;
  // The tasks of a further srun inherit the variables, but not the terminal.
  return static_cast<bool>(Descriptor(open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
}

// Slurm's plugins name a job `prefix`, then "JOB.STEP". A step inherits the variables of the one
// that started it, and keeps those that its own plugin does not set.
bool names_another_step(const char* variable, std::string_view prefix) {
  const char* name = std::getenv(variable);
  const char* own_job = std::getenv("SLURM_JOB_ID");
  const char* own_step = std::getenv("SLURM_STEP_ID");
  if (!name || !own_job || !own_step || !std::string_view(name).starts_with(prefix)) return false;
  const Words numbers = split(name + prefix.size(), ".");
  if (numbers.size() != 2) return false;
  const auto differ = [](std::string_view one, std::string_view other) {
    const auto first = parse_integer(one), second = parse_integer(other);
    // The pmix plugin prints them with a sign.
    return first && second &&
           static_cast<std::uint32_t>(*first) != static_cast<std::uint32_t>(*second);
  };
  // Each component of a heterogeneous job has a number.
  return differ(numbers[1], own_step) ||
         (differ(numbers[0], own_job) && !std::getenv("SLURM_HET_SIZE"));
}

bool names_pmix_server(std::string_view name) {
  return name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_") && !name.ends_with("PREFIX");
}

bool names_pmi2_server(std::string_view name) {
  return name == "PMI_FD" || name == "PMI_JOBID" || name == "PMI_RANK" || name == "PMI_SIZE";
}

bool places_in_a_job(std::string_view name) {
  return names_pmix_server(name) || names_pmi2_server(name) || is_rank_variable(name) ||
         name == "SLURM_STEP_NUM_TASKS";
}

bool belongs_to_the_rank(std::string_view name) {
  if (name.starts_with("_BULKHEAD_")) return name != "_BULKHEAD_CHECKPOINTS";
  return places_in_a_job(name) || name == "BULKHEAD_INJECT" || name == "BULKHEAD_REPORT";
}

void unset_variables(bool (*is_chosen)(std::string_view)) {
  std::vector<std::string> names;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('='));
    if (is_chosen(name)) names.emplace_back(name);
  }
  for (const std::string& name : names) unsetenv(name.c_str());
}

std::string present_step_mark() {
  return step_mark([](const char* name) { return std::getenv(name) ? std::getenv(name) : ""; });
}

// In a task of an srun that some rank has run: drops that rank's variables, and keeps the step's.
void leave_rank_that_ran_srun() {
  // A wrapper that unsets Slurm's variables has not begun a step.
  if (!std::getenv(step_variable) || !std::getenv("SLURM_JOB_ID") || !std::getenv("SLURM_STEP_ID"))
    return;
  const std::string then = std::getenv(step_variable), now = present_step_mark();
  const std::size_t then_end = then.find(' '), now_end = now.find(' ');
  if (then_end == then.npos || then.substr(0, then_end) == now.substr(0, now_end)) return;
  if (then.substr(then_end) == now.substr(now_end)) unset_variables(names_pmix_server);
  if (!std::getenv("PMI_JOBID") || names_another_step("PMI_JOBID", "")) {
    unset_variables(names_pmi2_server);
  }
  unset_variables([](std::string_view name) {
    return belongs_to_the_rank(name) && !names_pmix_server(name) && !names_pmi2_server(name) &&
           name != "SLURM_STEP_NUM_TASKS";
  });
}

// At loading, since even an error before MPI_Init would otherwise end the rank's job.
[[gnu::constructor]] void leave_inherited_job() {
  leave_rank_that_ran_srun();
  if (names_another_step("PMIX_NAMESPACE", "slurm.pmix.")) unset_variables(names_pmix_server);
  if (launch_protocol() == LaunchProtocol::pmi2 && names_another_step("PMI_JOBID", "")) {
    unset_variables(names_pmi2_server);
  }
  if (launch_protocol() != LaunchProtocol::none && rank_is_taken()) {
    unset_variables(belongs_to_the_rank);
  } else if (is_below_srun_shell()) {
    unset_variables(places_in_a_job);
  }
}

}  // namespace

void mark_rank_as_taken() {
  const std::string mark = rank_mark();
  setenv(taken_variable, (mark + std::to_string(getpid())).c_str(), 1);
  setenv(step_variable, present_step_mark().c_str(), 1);
  const Descriptor file(memfd_create(mark.c_str(), MFD_CLOEXEC));
  if (file) static_cast<void>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file.get(), 0));
}

}  // namespace bulkhead
