#pragma once

#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstring>

namespace bulkhead::foreign {

// By its path, from the front end that holds the address `own`: MPICH installs a libmpi_abi.so.1
// too.
inline void* open_native_library(const void* own, int flags) {
  Dl_info library{};
  char path[PATH_MAX];
  dladdr(own, &library);
  const char* slash = std::strrchr(library.dli_fname, '/');
  std::snprintf(path, sizeof path, "%.*s../libmpi_abi.so.1",
                slash ? static_cast<int>(slash - library.dli_fname) + 1 : 0, library.dli_fname);
  return dlopen(path, RTLD_NOW | flags);
}

}  // namespace bulkhead::foreign
