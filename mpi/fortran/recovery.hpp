// The recovery kit's callbacks. The extra state of each is the program's procedure.
#pragma once

#include "mpi/fortran/callbacks.hpp"

namespace bulkhead::fortran {

MPIX_Recovery_function run_recovery_procedure;
MPIX_Recovery_memory_function run_memory_procedure;

}  // namespace bulkhead::fortran
