#include "tools/launcher/rank_record.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "core/base/signal_name.hpp"
#include "core/report/abort.hpp"

namespace bulkhead {
namespace {

std::string signal_text(int number) {
  const char* name = signal_name(number);
  return "signal " + std::to_string(number) + (name ? " (SIG" + std::string(name) + ")" : "");
}

}  // namespace

std::string CrashSite::loop_message() const {
  return "ending the job, because it has crashed twice with " + signal_text(signal) + " in " +
         (place.empty() ? "rank " + std::to_string(rank) : place);
}

int RankRecord::signal() const {
  if (crash_signal != 0 && is_wrapped) return crash_signal;
  // Whatever status its wrapper has made of that.
  const bool was_killed = silent && in_runtime && !leaves_by_choice && !abort_code && wait_status;
  if (was_killed && is_wrapped) return SIGKILL;
  const int status = status_is_unknown ? 0 : wait_status.value_or(0);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

// A shell passes a signal on as 128 plus its number. Outside MPI a rank does not tell us that it
// calls exit, so there only the one for SIGKILL is taken for a signal.
int RankRecord::signal_of_wrapped() const {
  const int number = WEXITSTATUS(wait_status.value_or(0)) - 128;
  if (number <= 0 || number >= NSIG || leaves_by_choice) return 0;
  const bool is_signal = in_runtime ? is_wrapped : number == SIGKILL && (is_wrapped || starts == 0);
  return is_signal ? number : 0;
}

bool RankRecord::died() const {
  return !wait_status || status_is_unknown || signal() != 0 || in_runtime || abort_code;
}

bool RankRecord::exited_with_failure() const {
  return WEXITSTATUS(wait_status.value_or(0)) != 0 && signal() == 0 && signal_of_wrapped() == 0;
}

bool RankRecord::is_casualty() const {
  if (!ended || !joined) return false;
  if (abort_code || leaves_by_choice) return stopped;
  // Wrappers such as `prog | cat` do not pass a signal on.
  const bool has_vanished = is_wrapped && in_runtime;
  return stopped || has_vanished || !wait_status || signal() != 0 || signal_of_wrapped() != 0;
}

std::optional<CrashSite> RankRecord::crash() const {
  const int number = signal() != 0 ? signal() : signal_of_wrapped();
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    if (number == fault) return CrashSite{number, crash_place, rank};
  }
  return std::nullopt;
}

int RankRecord::failure_status() const {
  if (abort_code) return std::max(abort_exit_status(*abort_code), 1);
  if (signal() != 0) return 128 + signal();
  return std::max(WEXITSTATUS(wait_status.value_or(0)), 1);
}

std::string RankRecord::cause_of_end() const {
  if (!wait_status) return silent ? "fell silent and was declared dead" : "was lost";
  if (abort_code) return "aborted with code " + std::to_string(*abort_code);
  if (ran_out_of_memory && !silent) {
    return "was killed by " + signal_text(SIGKILL) + " from the kernel's out-of-memory killer";
  }
  if (const int number = signal()) {
    if (silent) return "fell silent and was killed";
    return "was killed by " + signal_text(number) +
           (WCOREDUMP(*wait_status) ? " and dumped core" : "");
  }
  if (is_wrapped && in_runtime && (status_is_unknown || wait_status == 0)) {
    return leaves_by_choice ? "exited without finalizing" : "died below its wrapper";
  }
  return "exited with status " + std::to_string(WEXITSTATUS(*wait_status)) +
         (in_runtime ? " without finalizing" : "");
}

std::string RankRecord::short_name() const {
  return "rank " + std::to_string(rank) + (job > 0 ? " of spawned job " + std::to_string(job) : "");
}

std::string RankRecord::full_name() const {
  if (pid == 0) return short_name();
  return short_name() + " on " + host + " (pid " + std::to_string(pid) + ")";
}

}  // namespace bulkhead
