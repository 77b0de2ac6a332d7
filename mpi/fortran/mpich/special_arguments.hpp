// The variables that stand for special arguments in programs built against MPICH: members of
// common blocks for mpif.h and the module mpi, and variables of their own for mpi_f08.
#pragma once

#include <mpi.h>

#include "mpi/foreign/fortran_mailbox.hpp"
#include "mpi/foreign/services.hpp"

#define BULKHEAD_LINK_CONSTANT(name) name __asm__("__mpi_f08_link_constants_MOD_mpi_" #name)

#pragma GCC visibility push(default)
extern "C" {
extern int *MPI_UNWEIGHTED, *MPI_WEIGHTS_EMPTY;

// MPI_BOTTOM, MPI_IN_PLACE and MPI_STATUS_IGNORE; MPI_STATUSES_IGNORE and MPI_ERRCODES_IGNORE.
extern int mpipriv1_[7], mpipriv2_[6];
// MPI_ARGVS_NULL and MPI_ARGV_NULL.
extern char mpiprivc_[2];
// MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY and MPI_BUFFER_AUTOMATIC.
extern int mpifcmb5_[1], mpifcmb9_[1], mpifcmba_[1];

extern int MPIR_F08_MPI_BOTTOM[1], MPIR_F08_MPI_IN_PLACE[1], MPIR_F08_MPI_STATUS_IGNORE_OBJ[5],
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
extern int BULKHEAD_LINK_CONSTANT(buffer_automatic), BULKHEAD_LINK_CONSTANT(errcodes_ignore),
    BULKHEAD_LINK_CONSTANT(unweighted), BULKHEAD_LINK_CONSTANT(weights_empty);
extern char BULKHEAD_LINK_CONSTANT(argv_null), BULKHEAD_LINK_CONSTANT(argvs_null);
}
#pragma GCC visibility pop

namespace bulkhead::fortran {

inline bool is_bottom(const void* given) {
  return given == &mpipriv1_[0] || given == MPIR_F08_MPI_BOTTOM;
}

inline bool is_in_place(const void* given) {
  return given == &mpipriv1_[1] || given == MPIR_F08_MPI_IN_PLACE;
}

inline bool is_buffer_automatic(const void* given) {
  return given == mpifcmba_ || given == &buffer_automatic;
}

inline bool is_unweighted(const void* given) { return given == mpifcmb5_ || given == &unweighted; }

inline bool is_weights_empty(const void* given) {
  return given == mpifcmb9_ || given == &weights_empty;
}

inline bool is_errcodes_ignore(const void* given) {
  return given == &mpipriv2_[5] || given == &errcodes_ignore;
}

inline bool is_status_ignore(const void* given) {
  return given == &mpipriv1_[2] || given == &mpipriv2_[0] ||
         given == MPIR_F08_MPI_STATUS_IGNORE_OBJ || given == MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
}

inline bool is_argv_null(const void* given) {
  return given == &mpiprivc_[0] || given == &mpiprivc_[1] || given == &argv_null ||
         given == &argvs_null;
}

// A predefined key is odd in C, and one greater in Fortran. The front end's own are negative.
inline bool is_predefined_key(int keyval) { return keyval >= MPI_TAG_UB; }
inline int keyval_in(int keyval) {
  return is_predefined_key(keyval) && keyval % 2 == 0 ? keyval - 1 : keyval;
}

foreign::FortranMailbox& mailbox();
const foreign::Services& native_services();

}  // namespace bulkhead::fortran
