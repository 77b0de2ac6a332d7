// Each error of the driver has a code of its own, in the class MPIX_ERR_GPU.
#pragma once

#include "core/base/status.hpp"

namespace bulkhead::gpu {

inline constexpr int first_error_code = 4000;
inline constexpr int driver_errors = 1000;

inline bool is_error_code(int code) {
  return code > first_error_code && code < first_error_code + driver_errors;
}
inline bool is_error(int code) { return code == MPIX_ERR_GPU || is_error_code(code); }
inline int error_code(int driver_error) {
  return driver_error > 0 && driver_error < driver_errors ? first_error_code + driver_error
                                                          : MPIX_ERR_GPU;
}

// The driver's name for such a code. A process without the driver has only a general text.
const char* error_text(int code);

// For a code that a copy gave, which may be MPI_ERR_NO_MEM. `whose` is "this rank's", say.
[[gnu::cold]] Status explain(int code, const char* whose = "this rank's");

}  // namespace bulkhead::gpu
