#include "mpi/fortran/native/special_arguments.hpp"

// The linker warns unless each has the size of its common block, and the alignment that gfortran
// gives one with any vector instructions.
alignas(64) int bulkhead_bottom_[1], bulkhead_in_place_[1], bulkhead_buffer_automatic_[1],
    bulkhead_status_ignore_[8], bulkhead_statuses_ignore_[8], bulkhead_unweighted_[1],
    bulkhead_weights_empty_[1], bulkhead_errcodes_ignore_[1];
alignas(64) char bulkhead_argv_null_[1], bulkhead_argvs_null_[1];
