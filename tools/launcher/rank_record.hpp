// What mpiexec knows of one process, and the words for it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "core/base/clock.hpp"

namespace bulkhead {

// As the rank last reported it.
struct Activity {
  enum class Kind : std::uint8_t { progressing, waiting, polling, computing };
  Kind kind = Kind::progressing;
  Nanoseconds since = monotonic_now();
  Nanoseconds reported_at = since;
  std::string call = {};  // With its communicator.
  std::string tag = {};
  int blocker = -1;  // The index of the process that it waits for, if there is one in particular.
};

struct CrashSite {
  int signal = 0;
  std::string place;  // Empty if the rank could not tell.
  int rank = 0;

  // With no place to go by, the rank must be the same.
  bool repeats(const CrashSite& other) const {
    return signal == other.signal && place == other.place && (!place.empty() || rank == other.rank);
  }
  std::string loop_message() const;
};

struct RankRecord {
  int job = 0;  // 0 for the first; spawned jobs follow.
  int rank = 0;
  std::string host;
  pid_t pid = 0;
  bool is_wrapped = false;        // What we started is not the process that calls MPI.
  int starts = 0;                 // How often it began to wire up.
  bool is_starting = false;       // It is wiring up.
  bool in_runtime = false;        // Leaving now is a failure.
  bool joined = false;            // Not so for a spawned process until the spawn has succeeded.
  Nanoseconds given_role_at = 0;  // When the recovery kit last gave it a role.
  bool is_spare = false;
  Activity activity;
  Nanoseconds suspended_at = 0;  // While a signal has stopped it.
  bool shown = false;            // An error or a recovery call has told the program of its death.
  bool dealt_with = false;       // A recovery call has.
  bool stopped = false;          // Its status is the library's or an injection's.
  bool silent = false;
  bool ran_out_of_memory = false;  // The kernel has killed it for that.
  Nanoseconds noticed_at = 0;      // When another rank first took it for dead.
  std::optional<int> abort_code;
  std::optional<std::string> waits;
  bool leaves_by_choice = false;  // It has called exit without finalizing, or has aborted.
  bool recovery_has_failed = false;
  int crash_signal = 0;  // As it has reported.
  std::string crash_place;
  bool died_unaided = false;  // And not because the job was being ended.
  bool ended = false;
  std::optional<int> wait_status;  // None if it was lost with its node.
  bool status_is_unknown = false;  // `wait_status` is only that of a wrapper that we have killed.

  // Once it has ended.
  int signal() const;  // Or 0.
  bool died() const;
  bool exited_with_failure() const;
  // It died of something other than the program's own decision, so that another try may succeed.
  bool is_casualty() const;
  std::optional<CrashSite> crash() const;
  int failure_status() const;  // Never 0.
  std::string cause_of_end() const;

  std::string short_name() const;
  std::string full_name() const;

 private:
  int signal_of_wrapped() const;
};

}  // namespace bulkhead
