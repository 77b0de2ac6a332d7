// What a launcher or a parent tells the processes that it starts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace bulkhead {

// When --timeout expires, in nanoseconds since 1970.
inline constexpr char deadline_variable[] = "_BULKHEAD_DEADLINE";
// --hang-timeout, in nanoseconds.
inline constexpr char hang_timeout_variable[] = "_BULKHEAD_HANG_TIMEOUT";
// What MPI_UNIVERSE_SIZE is to be, if not empty. srun and prterun have no flag for it.
inline constexpr char universe_variable[] = "_BULKHEAD_UNIVERSE_SIZE";
// Which program of the command line a rank runs, where the launcher sees only the proxy.
inline constexpr char app_variable[] = "_BULKHEAD_APP";
// The `TopologySummary` of the machine, where mpiexec starts the ranks itself.
inline constexpr char topology_variable[] = "_BULKHEAD_TOPOLOGY";
// A file to which ranks append their call sites, for bulkhead-sweep.
inline constexpr char sites_variable[] = "_BULKHEAD_SITES";
// The number of a signal at which the recovery kit saves its newest version. All ranks must get it.
inline constexpr char save_signal_variable[] = "_BULKHEAD_SAVE_SIGNAL";

// "JOB.STEP NAMESPACE": the Slurm step, if any, and the PMIx job in which a process became a rank.
// The tasks of an srun that it runs inherit its variables, and see by this that they are not
// theirs.
inline constexpr char step_variable[] = "_BULKHEAD_STEP";

// `value_of` gives a variable's text, or "".
template <class Lookup>
std::string step_mark(Lookup value_of) {
  return std::string(value_of("SLURM_JOB_ID")) + "." + value_of("SLURM_STEP_ID") + " " +
         value_of("PMIX_NAMESPACE");
}

// Names the port at which a spawned job meets its parents.
inline constexpr char parent_variable[] = "_BULKHEAD_PARENT";

// "1" in processes that the recovery kit has spawned.
inline constexpr char replacement_variable[] = "_BULKHEAD_REPLACEMENT";

// "1" in the children of a job that recovers from deaths.
inline constexpr char parent_recovers_variable[] = "_BULKHEAD_PARENT_RECOVERS";

inline constexpr char initial_handler_variable[] = "BULKHEAD_INITIAL_ERRHANDLER";

// Makes mpiexec the proxy of one spawned process. The job's size and the command follow.
inline constexpr std::string_view spawn_proxy_flag = "--as-spawn-proxy";

// FNV-1a of the PMIx namespace; never 0.
inline std::uint32_t job_id_of(std::string_view name) {
  std::uint32_t hash = 2166136261U;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return hash == 0 ? 1 : hash;
}

}  // namespace bulkhead
