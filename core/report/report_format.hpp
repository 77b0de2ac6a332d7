// What passes between mpiexec and its ranks. Reports go one way, through a pipe that all ranks of
// a machine share, each in one atomic write. So a rank's reports precede the news of its end.
#pragma once

#include <climits>
#include <cstdint>
#include <string_view>

#include "core/config/launch_variables.hpp"

namespace bulkhead {

// "VERSION,DESCRIPTOR,OWNER_PID,INODE,SENDER", and optionally the owner's pid namespace and the
// four numbers of a `DescriptorTicket`. The ticket serves when a wrapper has closed the descriptor.
inline constexpr char report_variable[] = "_BULKHEAD_REPORTS";
inline constexpr int report_version = 1;

enum class ReportKind : std::uint16_t {
  starting,  // `job`: the sender's. `value`: its pid, or 0 from another pid namespace.
  ready,
  finalized,
  shown,          // `job`, `rank`: the dead process.
  silent,         // The same.
  noticed,        // The same. `value`: 1 for silence.
  abort_job,      // `value`: the code. Text: the message, unless already printed.
  abort_self,     // `value`: the code.
  waits,          // Text: for what.
  injected,       // `value`: the clause.
  proxy_started,  // `value`: the rank's pid. Text: the host.
  wait_status,    // From a proxy. `value`: the rank's, for an end, a stop or a continuation.
  called_parents,
  joined_parents,
  spawning,
  dealt_with,   // `job`, `rank`: the dead process.
  fatal_death,  // The same. Text: why it ends the job.
  exiting,      // Without having finalized.
  stopped,      // The sender is ended by the library or an injection, and not by its program.
  witness,      // Text: the path of the job's witness.
  // The recovery kit cannot make up for a death: it lacks spares, or the data are lost. A failing
  // status or an abort that follows is that death's doing. `value`: the error class, or 0 once the
  // program has gone on after all.
  recovery_failed,
  // The sender handles the save signal from now on. Text: a name for that run of the kit.
  saves_on_signal,
  // The answer to that signal: the run's newest version is whole on disk. Also sent when the run
  // is over. `value`: the version, or 0 if there is none. Text: the run's name.
  saved,
  kit_role,  // After each repair too. `value`: 1 for an idle spare.
  crashed,   // `value`: the signal. Text: the place.
  // What the sender is doing. In all but the first, `value` says for how many milliseconds.
  progressing,
  waiting,  // `job`, `rank`: for whom, or 0. Text: the call, and perhaps a tab and the tag.
  polling,  // Text: the call.
  computing,
  start_timed_out,
  // Text: the path of the file that holds a shared file pointer.
  pointer_file_made,
  pointer_file_removed,
  out_of_memory,  // From a proxy, before the wait status: the kernel has killed the rank for that.
};

inline constexpr char pointer_file_prefix[] = ".bulkhead-pointer-";

struct Report {
  ReportKind kind{};
  std::uint16_t text_bytes = 0;  // The text follows.
  std::uint32_t sender = 0;
  std::uint32_t job = 0;
  std::uint32_t rank = 0;
  std::int32_t value = 0;
};

inline constexpr std::size_t longest_report_text = 2000;
static_assert(sizeof(Report) + longest_report_text <= PIPE_BUF);

// True if an mpiexec reads this process's reports.
bool has_mpiexec();
// False if there is none to tell.
bool send_report(Report report, std::string_view text = {});

}  // namespace bulkhead
