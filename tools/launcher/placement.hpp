// Who starts the ranks, and where.
#pragma once

#include "tools/launcher/options.hpp"

namespace bulkhead {

// Settles the launcher and each program's number of ranks, and turns `hosts` into shares.
void place_job(Options& options);

// The command that makes srun or prterun start the job; the program is still to be added.
std::vector<std::string> launcher_command(const Options& options);

}  // namespace bulkhead
