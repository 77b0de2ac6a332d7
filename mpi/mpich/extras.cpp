// What MPICH exports beyond the table of calls: variables, and the calls that MPI 3 removed.
#include "mpi/mpich/front_end.hpp"

namespace bulkhead::mpich {
namespace {

int give_bound(int datatype, MPI_Aint* result, int lower_bounds, int extents) {
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  const int code =
      native.PMPI_Type_get_extent(Datatype::in(datatype), &lower_bound, result ? &extent : nullptr);
  if (result) *result = lower_bounds * lower_bound + extents * extent;
  return Error::out(code);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Its headers declare these as variables, so they can hold the native values.
int* unweighted __asm__("MPI_UNWEIGHTED") = MPI_UNWEIGHTED;
int* weights_empty __asm__("MPI_WEIGHTS_EMPTY") = MPI_WEIGHTS_EMPTY;
MPI_T_pvar_handle all_handles __asm__("MPI_T_PVAR_ALL_HANDLES") = MPI_T_PVAR_ALL_HANDLES;
int* MPI_F_STATUS_IGNORE;
int* MPI_F_STATUSES_IGNORE;
int* MPI_F08_STATUS_IGNORE;
int* MPI_F08_STATUSES_IGNORE;

int MPIR_Dup_fn(int /*owner*/, int /*keyval*/, void* /*state*/, void* value, void* copy,
                int* flag) {
  *static_cast<void**>(copy) = value;
  *flag = 1;
  return MPI_SUCCESS;
}

int PMPI_Type_lb(int datatype, MPI_Aint* result) { return give_bound(datatype, result, 1, 0); }
int PMPI_Type_ub(int datatype, MPI_Aint* result) { return give_bound(datatype, result, 1, 1); }
int PMPI_Type_extent(int datatype, MPI_Aint* result) { return give_bound(datatype, result, 0, 1); }
int MPI_Type_lb(int, MPI_Aint*) __attribute__((weak, alias("PMPI_Type_lb")));
int MPI_Type_ub(int, MPI_Aint*) __attribute__((weak, alias("PMPI_Type_ub")));
int MPI_Type_extent(int, MPI_Aint*) __attribute__((weak, alias("PMPI_Type_extent")));
}
#pragma GCC visibility pop

}  // namespace bulkhead::mpich
