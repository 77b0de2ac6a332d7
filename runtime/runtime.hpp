// Puts the parts together. MPI's world, each session and OpenSHMEM are clients of one runtime.
#pragma once

#include "core/engine/communicator.hpp"

namespace bulkhead {

// With the engine lock held. The first client starts the runtime, which all ranks must do.
// `concurrent`: several of the program's threads may call at once.
Status acquire_runtime(bool concurrent);
// The last client stops it, once all living ranks have got here.
void release_runtime();
// Keeps the runtime until the process exits, for clients that come and go at different times on
// different ranks. Leaving with no client is then not a failure.
void keep_runtime_until_exit();
bool runtime_is_up();

// The ranks of this job, and the caller alone.
Group& job_group();
// How many of its last ranks are to stay out of MPI_COMM_WORLD.
int job_spares();
Group& self_group();

// Each client has its own block of context ids, the same on all ranks without a word.
enum class WellKnownContext : std::uint8_t { runtime, mpi_world, mpi_self, shmem_world, count };
ContextRange well_known_range(WellKnownContext which);

}  // namespace bulkhead
