// How a front end's Fortran library reaches the native library's mailbox and services.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

#include "mpi/foreign/native_library.hpp"
#include "mpi/fortran/convert.hpp"

namespace bulkhead::fortran {
namespace {

// The front end has loaded the native library, with private symbols.
void* find_native(const char* name) {
  void* library = foreign::open_native_library(reinterpret_cast<void*>(find_native), RTLD_NOLOAD);
  if (void* symbol = library ? dlsym(library, name) : nullptr) return symbol;
  std::fprintf(
      stderr, "bulkhead: the Fortran library needs the libmpi beside it, but another was loaded\n");
  _exit(127);  // As the dynamic loader does.
}

// Found at load time, since the path may be relative.
const auto native_mailbox =
    reinterpret_cast<decltype(&bulkhead_fortran_mailbox)>(find_native("bulkhead_fortran_mailbox"));
const auto* const services_found =
    static_cast<foreign::Services*>(find_native("bulkhead_services"));

}  // namespace

foreign::FortranMailbox& mailbox() { return *native_mailbox(); }
const foreign::Services& native_services() { return *services_found; }

}  // namespace bulkhead::fortran
