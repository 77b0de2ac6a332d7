// The world model and the sessions, as clients of the runtime.
#pragma once

#include "mpi/environment/info.hpp"

namespace bulkhead {

Status open_client(int thread_level);
// The last one also releases the objects that the program has not freed.
void close_client();

// For MPI_T, which is no client: gives the level that it can count on from now on.
int claim_thread_level(int required);

// "MPI_THREAD_SINGLE" and so on; null for a value that is no level.
const char* thread_level_name(int level);

// Sets the keys that say how this process was started. May throw.
void describe_start(Info& info);

// The value of the key mpi_memory_alloc_kinds.
inline constexpr const char* memory_kinds = "mpi,system";

}  // namespace bulkhead
