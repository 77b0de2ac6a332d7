#include "tools/launcher/other_mpis.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <deque>

#include "core/launch/elf_file.hpp"
#include "core/launch/words.hpp"
#include "tools/front_end.hpp"

namespace bulkhead {
namespace {

using Folders = std::vector<std::string>;

std::string value_for(const Program& program, const char* name) {
  const auto own = program.environment.find(name);
  return own != program.environment.end() ? own->second : environment_value(name);
}

std::string folder_of(const std::string& file) {
  char path[PATH_MAX];
  const std::string real = realpath(file.c_str(), path) ? path : file;
  return real.substr(0, real.rfind('/'));
}

void add_folders(Folders& folders, std::string_view list, const std::string& origin = "") {
  for (const std::string_view entry : split(list, ":")) {
    std::string folder(entry);
    for (const std::string_view mark : {"$ORIGIN", "${ORIGIN}"}) {
      if (entry.starts_with(mark)) folder.replace(0, mark.size(), origin);
    }
    folders.push_back(folder);
  }
}

// Stands in for the loader's cache, which holds little else.
Folders system_folders() {
  void* self = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  if (dlinfo(self, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> room(size.dls_size / sizeof size + 1, size);
  if (dlinfo(self, RTLD_DI_SERINFO, room.data()) != 0) return {};
  Folders folders;
  const Dl_serpath* paths = room[0].dls_serpath;
  for (unsigned index = 0; index < size.dls_cnt; ++index)
    folders.emplace_back(paths[index].dls_name);
  return folders;
}

struct Library {
  std::string name;
  std::string path;  // Empty if it was not found.
  Folders rpath;     // Of those that led to it.
};

// What the loader would open for `user`. None if that is a script.
std::vector<Library> needs_of(const Library& user, const Program& program) {
  const auto [entries, names] = ElfFile(user.path.c_str()).table<ElfW(Dyn)>(SHT_DYNAMIC);
  std::vector<std::string> needed;
  Folders rpath;
  Folders runpath;
  for (const auto& entry : entries) {
    if (entry.d_un.d_val >= names.size()) continue;
    const char* text = &names[entry.d_un.d_val];
    if (entry.d_tag == DT_NEEDED) needed.emplace_back(text);
    if (entry.d_tag == DT_RPATH) add_folders(rpath, text, folder_of(user.path));
    if (entry.d_tag == DT_RUNPATH) add_folders(runpath, text, folder_of(user.path));
  }
  rpath.insert(rpath.end(), user.rpath.begin(), user.rpath.end());

  static const Folders system = system_folders();
  Folders search = runpath.empty() ? rpath : Folders{};
  add_folders(search, value_for(program, "LD_LIBRARY_PATH"));
  search.insert(search.end(), runpath.begin(), runpath.end());
  search.insert(search.end(), system.begin(), system.end());

  std::vector<Library> libraries;
  for (const std::string& name : needed) {
    const auto holder = std::find_if(search.begin(), search.end(), [&](const std::string& folder) {
      return access((folder + "/" + name).c_str(), R_OK) == 0;
    });
    libraries.push_back({name, holder == search.end() ? "" : *holder + "/" + name, rpath});
  }
  return libraries;
}

bool is_mpich(std::string_view name) { return name == "libmpi.so.12" || name == "libmpich.so.12"; }
bool is_open_mpi(std::string_view name) { return name == "libmpi.so.40" || name == "libmpi.so.20"; }
bool is_standard_abi(std::string_view name) { return name.starts_with("libmpi_abi.so"); }

// The first MPI among the program's libraries and theirs. It has no name if there is none, or if
// the program exists only on other hosts.
Library mpi_of(const Program& program) {
  std::deque<Library> unread;
  try {
    unread.push_back({"", find_program(program), {}});
  } catch (const Refusal&) {
    return {};
  }
  for (std::set<std::string> seen; !unread.empty(); unread.pop_front()) {
    for (const Library& library : needs_of(unread.front(), program)) {
      const std::string& name = library.name;
      if (is_mpich(name) || is_open_mpi(name) || is_standard_abi(name)) return library;
      if (seen.insert(name).second) unread.push_back(library);
    }
  }
  return {};
}

// Of any installation or build folder of Bulkhead.
bool is_ours(const std::string& library) {
  const std::string folder = folder_of(library);
  return folder.ends_with("/mpich-abi") || library == library_file() ||
         access((folder + "/mpich-abi").c_str(), F_OK) == 0 ||
         access((folder + "/mpi/mpich").c_str(), F_OK) == 0;
}

}  // namespace

void use_mpich_front_end(Program& program) {
  const Environment variables =
      front_end_variables([&](const char* name) { return value_for(program, name); });
  if (variables.empty()) {
    throw Refusal{"--mpich-abi needs the libraries in " + in_quotes(front_end_folder()) + ".", 1};
  }
  for (const auto& [name, value] : variables) program.environment[name] = value;
}

std::string hint_about_other_mpi(const Program& program) {
  const Library mpi = mpi_of(program);
  const bool preloaded = value_for(program, "LD_PRELOAD").find(mpi.name) != std::string::npos;
  if (mpi.name.empty() || preloaded || (!mpi.path.empty() && is_ours(mpi.path))) return "";
  const std::string name = in_quotes(program.arguments[0]);
  if (is_open_mpi(mpi.name)) {
    return name + " was built for Open MPI, and will not use Bulkhead. Rebuild it with mpicc.";
  }
  if (is_mpich(mpi.name)) {
    return name + " was built for MPICH or Intel MPI. Add --mpich-abi to make it use Bulkhead.";
  }
  if (mpi.path.empty()) return "";
  return name + " loads " + in_quotes(mpi.path) + ", which is another MPI. Add -x " +
         shell_word("LD_PRELOAD=" + library_file()) + " to make it use Bulkhead.";
}

}  // namespace bulkhead
