// The families of values that differ between the two interfaces.
#pragma once

#include <mpi-types.h>

#include <climits>
#include <cstdint>

namespace bulkhead::mpich {

// The handle of a user's object is the native one with its top bit set. MPICH's predefined pair
// types have that bit too, but their low bits are below the first slot that users get.
inline constexpr int first_user_slot = 1024;
inline bool is_foreign_user_handle(std::int64_t handle) {
  return handle < 0 && (handle & 0x7fffff) >= first_user_slot;
}

// Added error codes follow MPI_ERR_LASTCODE, which is this much larger in MPICH.
inline constexpr int added_error_offset = 0x3fffffff - MPI_ERR_LASTCODE;

}  // namespace bulkhead::mpich

#include "mpich-values.inc"
