// MPI_COMM_WORLD, as the recovery kit needs it.
#pragma once

#include "core/engine/communicator.hpp"

namespace bulkhead {

// Null outside the world model.
Communicator* find_world();
// From now on the handle names `successor`, which inherits the error handler.
void replace_world(Ref<Communicator> successor);
// Finalizes, and ends the process with status 0 without running any more of the program.
Status exit_unneeded();

}  // namespace bulkhead
