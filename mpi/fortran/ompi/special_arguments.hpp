// The common blocks that stand for special arguments in programs built against Open MPI, and its
// handles, which differ between C and Fortran.
#pragma once

#include <mpi.h>

#include "mpi/foreign/fortran_mailbox.hpp"
#include "mpi/foreign/services.hpp"

#pragma GCC visibility push(default)
extern "C" {
extern int mpi_fortran_bottom_[], mpi_fortran_in_place_[], mpi_fortran_errcodes_ignore_[],
    mpi_fortran_unweighted_[], mpi_fortran_weights_empty_[], mpi_fortran_status_ignore_[],
    mpi_fortran_statuses_ignore_[];
extern char mpi_fortran_argv_null_[], mpi_fortran_argvs_null_[];
}
#pragma GCC visibility pop

namespace bulkhead::fortran {

inline bool is_bottom(const void* given) { return given == mpi_fortran_bottom_; }
inline bool is_in_place(const void* given) { return given == mpi_fortran_in_place_; }
inline bool is_unweighted(const void* given) { return given == mpi_fortran_unweighted_; }
inline bool is_weights_empty(const void* given) { return given == mpi_fortran_weights_empty_; }
inline bool is_errcodes_ignore(const void* given) { return given == mpi_fortran_errcodes_ignore_; }

inline bool is_status_ignore(const void* given) {
  return given == mpi_fortran_status_ignore_ || given == mpi_fortran_statuses_ignore_;
}

inline bool is_argv_null(const void* given) {
  return given == mpi_fortran_argv_null_ || given == mpi_fortran_argvs_null_;
}

inline bool is_predefined_key(int keyval) { return keyval <= MPI_FT; }
inline int keyval_in(int keyval) { return keyval; }

foreign::FortranMailbox& mailbox();
const foreign::Services& native_services();

template <class C>
struct Handle;

#define BULKHEAD_HANDLE(C, word)                                   \
  template <>                                                      \
  struct Handle<C> {                                               \
    using Native = C;                                              \
    using Foreign = int;                                           \
    static C in(int handle) { return PMPI_##word##_f2c(handle); }  \
    static int out(C handle) { return PMPI_##word##_c2f(handle); } \
  };
BULKHEAD_HANDLE(MPI_Comm, Comm)
BULKHEAD_HANDLE(MPI_Datatype, Type)
BULKHEAD_HANDLE(MPI_Errhandler, Errhandler)
BULKHEAD_HANDLE(MPI_File, File)
BULKHEAD_HANDLE(MPI_Group, Group)
BULKHEAD_HANDLE(MPI_Info, Info)
BULKHEAD_HANDLE(MPI_Message, Message)
BULKHEAD_HANDLE(MPI_Op, Op)
BULKHEAD_HANDLE(MPI_Request, Request)
BULKHEAD_HANDLE(MPI_Session, Session)
BULKHEAD_HANDLE(MPI_Win, Win)
#undef BULKHEAD_HANDLE

}  // namespace bulkhead::fortran
