// The world model and the sessions, as clients of the runtime.
#pragma once

#include "core/base/status.hpp"

namespace bulkhead {

Status open_client(int thread_level);
// The last one also releases the objects that the program has not freed.
void close_client();

// "MPI_THREAD_SINGLE" and so on; null for a value that is no level.
const char* thread_level_name(int level);

// The value of the key mpi_memory_alloc_kinds. A window cannot be in device memory.
const char* memory_kinds(bool for_window = false);

}  // namespace bulkhead
