// The variables that stand for special arguments. Only their addresses count.
#pragma once

#include "mpi/foreign/fortran_mailbox.hpp"
#include "mpi/foreign/services.hpp"

#pragma GCC visibility push(default)
extern "C" {
extern int bulkhead_bottom_[1], bulkhead_in_place_[1], bulkhead_buffer_automatic_[1],
    bulkhead_status_ignore_[8], bulkhead_statuses_ignore_[8], bulkhead_unweighted_[1],
    bulkhead_weights_empty_[1], bulkhead_errcodes_ignore_[1];
extern char bulkhead_argv_null_[1], bulkhead_argvs_null_[1];
}
#pragma GCC visibility pop

namespace bulkhead::fortran {

inline bool is_bottom(const void* given) { return given == bulkhead_bottom_; }
inline bool is_in_place(const void* given) { return given == bulkhead_in_place_; }
inline bool is_buffer_automatic(const void* given) { return given == bulkhead_buffer_automatic_; }
inline bool is_unweighted(const void* given) { return given == bulkhead_unweighted_; }
inline bool is_weights_empty(const void* given) { return given == bulkhead_weights_empty_; }
inline bool is_errcodes_ignore(const void* given) { return given == bulkhead_errcodes_ignore_; }

inline bool is_status_ignore(const void* given) {
  return given == bulkhead_status_ignore_ || given == bulkhead_statuses_ignore_;
}

inline bool is_argv_null(const void* given) {
  return given == bulkhead_argv_null_ || given == bulkhead_argvs_null_;
}

inline bool is_predefined_key(int keyval) { return keyval < 1024; }
inline int keyval_in(int keyval) { return keyval; }

inline foreign::FortranMailbox& mailbox() { return *bulkhead_fortran_mailbox(); }
inline const foreign::Services& native_services() { return bulkhead_services; }

}  // namespace bulkhead::fortran
