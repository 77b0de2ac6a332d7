// The specification's environment variables.
#pragma once

#include "core/base/status.hpp"

namespace bulkhead::shmem {

struct Environment {
  Count heap_bytes = Count{1} << 30;
  const char* heap_setting = nullptr;  // The variable that gave the size, if any did.
  bool debug = false;
};

Result<Environment> read_environment();
// Obeys SHMEM_VERSION and SHMEM_INFO.
void print_requested_information(const Environment& environment);

}  // namespace bulkhead::shmem
