// An auditor for the dynamic loader (see rtld-audit(7)) that answers a request for another MPI's
// library with Bulkhead's. mpiexec sets it for a program whose MPI it cannot see: a script, a
// wrapper, or an interpreter that will call dlopen.
//
// It has no C library. An auditor gets a second copy of that, which valgrind cannot cope with.
#include <link.h>

#include <cstdint>

#include "tools/library_names.hpp"

namespace bulkhead {
namespace {

constinit BarePath own_folder;
constinit const char* program_name = "";
// The loader holds its lock while it calls us, and is done with an answer before it asks again.
constinit BarePath answer;

// glibc gives a constructor the arguments of `main`.
[[gnu::constructor]] void find_own_folder(int count, char** words, char** environment) {
  if (count > 0) program_name = words[0];
  for (; *environment; ++environment) {
    std::string_view list = *environment;
    const std::size_t own = list.find("/bulkhead/redirect.so");
    if (!list.starts_with("LD_AUDIT=") || own == list.npos) continue;
    list.remove_suffix(list.size() - own);
    const std::size_t colon = list.rfind(':');
    list.remove_prefix((colon == list.npos ? list.find('=') : colon) + 1);
    own_folder.cut_to(0) << list << "/bulkhead/";
  }
}

// The path of a file in Bulkhead's `lib` folder, or null if there is no such file.
char* own_file(const char* subfolder, std::string_view name) {
  answer.cut_to(0) << own_folder.view() << "../" << subfolder << "/" << name;
  return answer.is_readable() ? answer.text() : nullptr;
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
  BarePath real;
  if (!(real << path).follow_links() || is_bulkheads_library(path)) return path;
  const std::string_view name = file_part(real.view());
  if (const char* own = front_end_library(name)) return own;
  if (name.starts_with(standard_library)) return own_file(".", standard_library);
  answer.cut_to(0) << "bulkhead: \"" << program_name << "\" loads \"" << real.view()
                   << "\", an MPI library that no front end has.\n";
  bare_system_call(SYS_write, STDERR_FILENO, answer.text(), std::ssize(answer.view()));
  bare_system_call(SYS_exit_group, 127);  // As the loader does.
  return nullptr;
}

}  // namespace
}  // namespace bulkhead

#pragma GCC visibility push(default)

unsigned la_version(unsigned version) { return std::min<unsigned>(version, LAV_CURRENT); }

char* la_objsearch(const char* name, std::uintptr_t* /*cookie*/, unsigned flag) {
  using namespace bulkhead;
  const std::string_view file = file_part(name);
  // Before any search, so that the other MPI need not be installed.
  if (char* own = front_end_library(file)) return own;
  // Open MPI's inner libraries, only if no real one is found: its mpicc needs that.
  if (flag == LA_SER_DEFAULT && file.starts_with("libopen-")) {
    if (char* own = own_file(ompi_front_end.name, file)) return own;
  }
  // A path that was given, or a search that has come as far as the system's folders.
  const bool is_last_try = file.data() != name && (flag == LA_SER_ORIG || flag == LA_SER_DEFAULT);
  if (is_last_try && file == standard_library && !is_bulkheads_library(name)) {
    return own_file(".", file);
  }
  const bool is_candidate = file.data() != name && is_mpi_library(file);
  return const_cast<char*>(is_candidate ? checked_candidate(name) : name);
}

#pragma GCC visibility pop
