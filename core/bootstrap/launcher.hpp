// Who started this process, by its environment, whichever of PMIx and PMI-2 they speak.
#pragma once

#include <cstdint>

namespace bulkhead {

enum class LaunchProtocol : std::uint8_t { none, pmix, pmi2 };

// What the library starts through. With none, the process is a job of one.
LaunchProtocol launch_protocol();
bool launcher_is_slurm();

// The names of the variables that hold the job's name and this process's rank. They are PMIx's
// where there is no launcher.
const char* job_name_variable();
const char* rank_variable();

bool start_has_timed_out();

// Asks the launcher, if there is one, to end the job. In place of returning it may call `leave`,
// which must end the process.
void ask_launcher_to_abort(int status, const char* message, void (*leave)());

}  // namespace bulkhead
