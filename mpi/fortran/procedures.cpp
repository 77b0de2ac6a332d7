// The procedures that only Fortran has: the predefined callbacks, and a few more.
#include "mpi/fortran/convert.hpp"

#pragma GCC visibility push(default)
extern "C" {

void mpi_null_copy_fn_(int*, int*, void*, void*, void*, int* flag, int* ierror) {
  *flag = 0;
  *ierror = MPI_SUCCESS;
}

void mpi_null_delete_fn_(int*, int*, void*, void*, int* ierror) { *ierror = MPI_SUCCESS; }

void mpi_dup_fn_(int*, int*, void*, const int* value, int* copy, int* flag, int* ierror) {
  *copy = *value;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void mpi_comm_dup_fn_(int*, int*, void*, const MPI_Aint* value, MPI_Aint* copy, int* flag,
                      int* ierror) {
  *copy = *value;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

// The call alone keeps the compiler from holding the variable in a register.
void mpi_f_sync_reg_(void*) {}

void mpi_status_f2f08_(const int* from, int* to, int* ierror) {
  std::memcpy(to, from, sizeof(MPI_Status));
  if (ierror) *ierror = MPI_SUCCESS;
}

#define BULKHEAD_ALIAS(name, target) decltype(target) name __attribute__((alias(#target)))
BULKHEAD_ALIAS(mpi_comm_null_copy_fn_, mpi_null_copy_fn_);
BULKHEAD_ALIAS(mpi_type_null_copy_fn_, mpi_null_copy_fn_);
BULKHEAD_ALIAS(mpi_win_null_copy_fn_, mpi_null_copy_fn_);
BULKHEAD_ALIAS(mpi_comm_null_delete_fn_, mpi_null_delete_fn_);
BULKHEAD_ALIAS(mpi_type_null_delete_fn_, mpi_null_delete_fn_);
BULKHEAD_ALIAS(mpi_win_null_delete_fn_, mpi_null_delete_fn_);
BULKHEAD_ALIAS(mpi_type_dup_fn_, mpi_comm_dup_fn_);
BULKHEAD_ALIAS(mpi_win_dup_fn_, mpi_comm_dup_fn_);
BULKHEAD_ALIAS(mpi_status_f082f_, mpi_status_f2f08_);
#undef BULKHEAD_ALIAS
}
#pragma GCC visibility pop
