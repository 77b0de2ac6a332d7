#include "mpi/fortran/recovery.hpp"

#include "mpi/fortran/pending.hpp"

namespace bulkhead::fortran {

int run_recovery_procedure(void* procedure) {
  // A repair has freed requests behind this library's back.
  if (any_pending()) forget_pending_unless(native_services().is_request);
  reinterpret_cast<Procedure*>(procedure)();
  return 0;
}

int run_memory_procedure(int id, int resizes, MPI_Count* count, void** buf, void* procedure) {
  reinterpret_cast<void (*)(int*, int*, MPI_Count*, void**)>(procedure)(&id, &resizes, count, buf);
  return MPI_SUCCESS;
}

}  // namespace bulkhead::fortran
