// A spawned job's half of MPI_Comm_spawn, which is part of its MPI_Init.
#pragma once

#include "core/engine/communicator.hpp"

namespace bulkhead {

// Does nothing in a job that was not spawned. False if the spawn has failed: the parents have had
// the error, and this job is not wanted. May throw.
bool meet_parents(Communicator& world);

}  // namespace bulkhead
