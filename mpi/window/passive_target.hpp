#pragma once

#include "mpi/window/window.hpp"

namespace bulkhead {

// For an access in an epoch of MPI_Win_lock_all to a target that is not locked yet.
Status lock_at_first_use(Window& win, int rank);

// Ends a passive-target epoch. The death of a target that was not accessed is no error here.
Status release_all_locks(Window& win);

}  // namespace bulkhead
