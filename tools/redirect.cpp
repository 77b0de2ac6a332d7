// An auditor for the dynamic loader (see rtld-audit(7)) that answers a request for another MPI's
// library with Bulkhead's. mpiexec sets it for a program whose MPI it cannot see: a script, a
// wrapper, or an interpreter that will call dlopen.
#include <dlfcn.h>
#include <link.h>

#include <cerrno>
#include <cstdint>

#include "tools/library_names.hpp"

namespace bulkhead {
namespace {

// The loader holds its lock while it calls us, and is done with an answer before it asks again.
char answer[PATH_MAX];

// The path of a file in Bulkhead's `lib` folder, or null if there is no such file.
char* own_file(const char* subfolder, std::string_view name) {
  Dl_info self{};
  dladdr(answer, &self);
  const auto folder_length = static_cast<int>(basename(self.dli_fname) - self.dli_fname);
  std::snprintf(answer, sizeof answer, "%.*s../%s/%.*s", folder_length, self.dli_fname, subfolder,
                static_cast<int>(name.size()), name.data());
  return access(answer, R_OK) == 0 ? answer : nullptr;
}

// Takes libmpi.so.12.6.2 for libmpi.so.12.
char* front_end_library(std::string_view name) {
  const std::size_t version = name.find(".so.");
  if (!name.starts_with("libmpi") || version == name.npos) return nullptr;
  name.remove_suffix(name.size() - std::min(name.find('.', version + 4), name.size()));
  for (const FrontEnd* front_end : front_ends) {
    if (name.ends_with(front_end->suffix)) return own_file(front_end->name, name);
  }
  return nullptr;
}

// `path` is a file that the loader is about to try.
const char* checked_candidate(const char* path) {
  char real[PATH_MAX];
  if (!realpath(path, real) || is_bulkheads_library(path)) return path;
  const std::string_view name = basename(real);
  if (const char* own = front_end_library(name)) return own;
  if (name.starts_with(standard_library)) return own_file(".", standard_library);
  dprintf(STDERR_FILENO, "bulkhead: \"%s\" loads \"%s\", an MPI library that no front end has.\n",
          program_invocation_name, real);
  _exit(127);  // As the loader does.
}

}  // namespace
}  // namespace bulkhead

#pragma GCC visibility push(default)

unsigned la_version(unsigned version) { return std::min<unsigned>(version, LAV_CURRENT); }

char* la_objsearch(const char* name, std::uintptr_t* /*cookie*/, unsigned flag) {
  using namespace bulkhead;
  const char* file = basename(name);
  // Before any search, so that the other MPI need not be installed.
  if (char* own = front_end_library(file)) return own;
  // Open MPI's inner libraries, only if no real one is found: its mpicc needs that.
  if (flag == LA_SER_DEFAULT && std::string_view(file).starts_with("libopen-")) {
    if (char* own = own_file(ompi_front_end.name, file)) return own;
  }
  // A path that was given, or a search that has come as far as the system's folders.
  const bool is_last_try = file != name && (flag == LA_SER_ORIG || flag == LA_SER_DEFAULT);
  if (is_last_try && std::strcmp(file, standard_library) == 0 && !is_bulkheads_library(name)) {
    return own_file(".", file);
  }
  const bool is_candidate = file != name && is_mpi_library(file);
  return const_cast<char*>(is_candidate ? checked_candidate(name) : name);
}

#pragma GCC visibility pop
