#pragma once

#include "core/gpu/driver.hpp"

namespace bulkhead::gpu {

inline constexpr char cuda_library[] = "libcuda.so.1";

// `library` is from dlopen, and is never closed.
Driver& cuda_driver(void* library);

}  // namespace bulkhead::gpu
