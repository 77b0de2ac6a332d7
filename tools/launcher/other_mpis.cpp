#include "tools/launcher/other_mpis.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>

#include "core/config/words.hpp"
#include "tools/front_end.hpp"
#include "tools/launcher/dependencies.hpp"

namespace bulkhead {
namespace {

constexpr int cannot_load_status = 127;  // As the loader's.

// Empty if it exists only on other hosts, or not at all.
std::string file_of(Program program, const std::string& word) {
  program.arguments = {word};
  try {
    return find_program(program);
  } catch (const Refusal&) {
    return "";
  }
}

// Commands that are known to run one of their arguments, where `cp` would only read it.
bool is_wrapper(const std::string& word) {
  const Words wrappers = split(
      "env nice time timeout taskset numactl hwloc-bind chrt setarch stdbuf valgrind strace "
      "bulkhead-mpich-abi bulkhead-ompi-abi",
      " ");
  return std::count(wrappers.begin(), wrappers.end(), basename(word.c_str())) > 0;
}

const FrontEnd* front_end_with(const std::string& library) {
  for (const FrontEnd* front_end : front_ends) {
    if (library.ends_with(front_end->suffix) && libraries_of(*front_end).contains(library)) {
      return front_end;
    }
  }
  return nullptr;
}

void preload(Program& program, const std::string& folder, const std::set<std::string>& libraries) {
  const auto present_value = [&](const char* name) { return value_for(program, name); };
  for (const auto& [name, value] : preload_variables(folder, libraries, present_value)) {
    program.environment[name] = value;
  }
}

std::set<std::string> installed_libraries(const FrontEnd& front_end) {
  std::set<std::string> libraries = libraries_of(front_end);
  if (libraries.empty()) {
    throw Refusal{std::string("--") + front_end.name + " needs the libraries in " +
                      in_quotes(folder_of(front_end)) + ".",
                  1};
  }
  return libraries;
}

// See tools/redirect.cpp. False if `-x LD_AUDIT=` has turned it off.
bool redirect_at_load_time(Program& program) {
  const std::string auditor = library_folder() + "/bulkhead/redirect.so";
  const std::string auditors = value_for(program, "LD_AUDIT");
  const bool is_off = auditors.empty() && program.environment.contains("LD_AUDIT");
  if (auditors.find(auditor) != std::string::npos) return true;
  // A build folder has no auditor.
  if (is_off || access(auditor.c_str(), R_OK) != 0) return false;
  program.environment["LD_AUDIT"] = joined_paths(auditors, auditor);
  program.environment["PYTHONPATH"] =
      joined_paths(value_for(program, "PYTHONPATH"), python_folder());
  return true;
}

// Other names may come from a library that only the loader can find.
bool is_mpi_symbol(std::string_view name) {
  static const Words prefixes = split(
      "MPI_ PMPI_ MPIX_ PMPIX_ MPII_ MPIR_ MPIO_ OMPI_ mpi_ pmpi_ mpix_ pmpix_ ompi_ opal_ orte_ "
      "__mpi_ _ZN3MPI _ZNK3MPI",
      " ");
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return name.starts_with(prefix); });
}

struct LinkedFile : LoadedFile {
  Symbols symbols;
};

std::vector<LinkedFile> linked_files(const std::string& path, const Program& program) {
  std::vector<LinkedFile> files;
  for (const LoadedFile& file : loaded_files(path, program)) {
    files.push_back({file, dynamic_symbols(file.path, is_mpi_symbol)});
  }
  return files;
}

// Whether a library that comes after the preloaded ones has its own version of an MPI function, as
// a profiler does, or a stub for serial runs. Preloading would take that function's calls from it.
bool hides_a_function(const std::vector<LinkedFile>& files,
                      const std::set<std::string>& preloaded) {
  std::set<std::string_view> own;
  for (const LinkedFile& file : files) {
    for (const std::string& name : file.symbols.functions) {
      if (preloaded.contains(file.name)) {
        own.insert(name);
      } else if (own.contains(name)) {
        return true;
      }
    }
  }
  return false;
}

void check_libraries(const std::string& word, const std::vector<LoadedFile>& files) {
  for (const LoadedFile& file : files) {
    if (!is_mpi_library(file.name) || file.name == standard_library || front_end_with(file.name)) {
      continue;
    }
    throw Refusal{in_quotes(word) + " needs " + file.name +
                      ", an MPI library that no front end has. Rebuild it with mpicc.",
                  cannot_load_status};
  }
}

// `files` are those that the program loads once it is redirected.
void check_symbols(const std::string& word, const std::vector<LinkedFile>& files) {
  std::map<std::string, const LoadedFile*> missing;
  std::set<std::string_view> defined;
  for (const LinkedFile& file : files) {
    if (file.path.empty()) return;  // It may define anything, and else the loader will name it.
    defined.insert(file.symbols.defined.begin(), file.symbols.defined.end());
    for (const std::string& name : file.symbols.imported) missing.emplace(name, &file);
  }
  std::erase_if(missing, [&](const auto& entry) { return defined.contains(entry.first); });
  if (missing.empty()) return;
  const auto& [symbol, user] = *missing.begin();
  const std::string others = std::to_string(missing.size() - 1);
  throw Refusal{in_quotes(word) + " needs the symbol " + symbol +
                    (user->name.empty() ? "" : " (in " + user->name + ")") +
                    (missing.size() > 1 ? " and " + others + " more" : "") +
                    ", which no front end has.",
                cannot_load_status};
}

// By the name of the function that starts each MPI, which its error messages hold even in a
// stripped file. The names are put together here so that mpiexec does not hold them too.
void check_not_static(const std::string& word, const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (bytes == MAP_FAILED) return;
  const auto holds = [&](const std::string& head, const char* tail) {
    const std::string name = head + tail;
    return memmem(bytes, size, name.data(), name.size()) != nullptr;
  };
  const bool is_elf = std::memcmp(bytes, ELFMAG, SELFMAG) == 0;
  const bool has_mpi = is_elf && (holds("MPII", "_Init_thread") || holds("MPIR", "_Init_thread") ||
                                  holds("ompi", "_mpi_init: "));
  munmap(bytes, size);
  if (!has_mpi) return;
  throw Refusal{in_quotes(word) + " has another MPI linked in statically. Rebuild it with mpicc.",
                cannot_load_status};
}

// For a program that gains privileges, the loader ignores what the environment says.
void check_not_privileged(const std::string& word, const std::string& path) {
  struct stat file {};
  stat(path.c_str(), &file);
  const bool changes_ids = (file.st_mode & S_ISUID && file.st_uid != getuid()) ||
                           (file.st_mode & S_ISGID && file.st_gid != getgid());
  const bool gains_capabilities =
      getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
  if (!changes_ids && !gains_capabilities) return;
  throw Refusal{in_quotes(word) +
                    " is set-user-id, set-group-id or has capabilities, so it would load its own "
                    "MPI. Run a plain copy, or rebuild it with mpicc.",
                cannot_load_status};
}

// Redirects the program for the MPI that the executable `word` is linked to. False if it has none.
bool redirect_for(const std::string& word, Program& program) {
  const std::string path = file_of(program, word);
  if (path.empty()) return false;
  const std::vector<LoadedFile> files = loaded_files(path, program);
  const auto mpi = std::find_if(files.begin(), files.end(), [](const LoadedFile& file) {
    return is_mpi_library(file.name) || front_end_with(file.name);
  });
  if (mpi == files.end()) {
    check_not_static(word, path);
    return false;
  }
  check_libraries(word, files);
  std::string folder = library_folder();
  std::set<std::string> libraries{standard_library};
  if (const FrontEnd* front_end = front_end_with(mpi->name)) {
    folder = folder_of(*front_end);
    libraries = installed_libraries(*front_end);
  } else if (is_bulkheads_library(mpi->path.c_str())) {
    return true;
  }
  check_not_privileged(word, path);
  Program preloading = program;
  preload(preloading, folder, libraries);
  const std::vector<LinkedFile> linked = linked_files(path, preloading);
  check_symbols(word, linked);
  // The auditor keeps the program's own order of libraries.
  if (!hides_a_function(linked, libraries) || !redirect_at_load_time(program)) program = preloading;
  return true;
}

}  // namespace

void redirect_to_bulkhead(Program& program, const FrontEnd* chosen) {
  const std::vector<std::string>& words = program.arguments;
  if (redirect_for(words[0], program)) return;
  if (is_wrapper(words[0])) {
    const auto wrapped = std::find_if(words.begin(), words.end(), [&](const std::string& word) {
      return !is_wrapper(word) && !file_of(program, word).empty();
    });
    const auto is_behind = [&](std::string_view wrapper) {
      return std::any_of(words.begin(), wrapped,
                         [&](const std::string& word) { return file_part(word) == wrapper; });
    };
    // A wrapper may change the environment, so this is mostly for its refusals. But with any
    // auditor, valgrind reports false frees inside glibc.
    Program copy = program;
    if (wrapped != words.end() && redirect_for(*wrapped, copy) && is_behind("valgrind") &&
        !is_behind("env")) {
      program = std::move(copy);
      return;
    }
  }
  if (chosen) {
    preload(program, folder_of(*chosen), installed_libraries(*chosen));
  } else {
    redirect_at_load_time(program);
  }
}

}  // namespace bulkhead
