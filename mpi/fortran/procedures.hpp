// The procedures that only Fortran has: the predefined callbacks, and a few more. Only the
// generated code includes this, and gives them their Fortran names.
#pragma once

#include "mpi/fortran/callbacks.hpp"
#include "mpi/fortran/descriptor.hpp"

namespace bulkhead::fortran {
extern "C" {

void copy_nothing(int*, int*, void*, void*, void*, int* flag, int* ierror) {
  *flag = 0;
  *ierror = MPI_SUCCESS;
}

void delete_nothing(int*, int*, void*, void*, int* ierror) { *ierror = MPI_SUCCESS; }

void copy_narrow_value(int*, int*, void*, const int* value, int* copy, int* flag, int* ierror) {
  *copy = *value;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void copy_value(int*, int*, void*, const MPI_Aint* value, MPI_Aint* copy, int* flag, int* ierror) {
  *copy = *value;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void convert_nothing(void*, int*, void*, void*, MPI_Offset*, MPI_Aint*, int* ierror) {
  *ierror = MPI_SUCCESS;
}

// For MPI_F_sync_reg: the call alone keeps the compiler from holding the variable in a register.
void do_nothing() {}

void give_element_size(const Descriptor* variable, int* size, int* ierror) {
  *size = static_cast<int>(variable->element_bytes);
  give_code(ierror, MPI_SUCCESS);
}
}
}  // namespace bulkhead::fortran
