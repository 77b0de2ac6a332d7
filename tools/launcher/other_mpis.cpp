#include "tools/launcher/other_mpis.hpp"

#include "core/launch/elf_file.hpp"
#include "core/launch/words.hpp"
#include "tools/installation.hpp"

namespace bulkhead {
namespace {

std::string front_end_folder() { return library_folder() + "/mpich-abi"; }

std::string value_for(const Program& program, const char* name) {
  const auto own = program.environment.find(name);
  return own != program.environment.end() ? own->second : environment_value(name);
}

// Empty if the program is a script, or exists only on other hosts.
std::vector<std::string> libraries_needed_by(const Program& program) {
  std::vector<std::string> needed;
  try {
    const auto [entries, names] =
        ElfFile(find_program(program).c_str()).table<ElfW(Dyn)>(SHT_DYNAMIC);
    for (const auto& entry : entries) {
      if (entry.d_tag == DT_NEEDED && entry.d_un.d_val < names.size()) {
        needed.emplace_back(&names[entry.d_un.d_val]);
      }
    }
  } catch (const Refusal&) {
    return {};
  }
  return needed;
}

}  // namespace

void use_mpich_front_end(Program& program) {
  const std::string folder = front_end_folder();
  if (access((folder + "/libmpi.so.12").c_str(), R_OK) != 0) {
    refuse_for_errno("--mpich-abi needs " + in_quotes(folder + "/libmpi.so.12"));
  }
  // A library that is already loaded satisfies a need for its name, whatever the RPATH. LD_PRELOAD
  // cannot hold a space, so such a folder is left to the search path.
  const std::string place = folder.find(' ') == std::string::npos ? folder + "/" : "";
  std::string preload = value_for(program, "LD_PRELOAD");
  std::vector<std::string> names = libraries_needed_by(program);
  names.emplace_back("libmpi.so.12");
  for (const std::string& name : names) {
    if (access((folder + "/" + name).c_str(), R_OK) != 0) continue;
    preload += (preload.empty() ? "" : ":") + place + name;
  }
  const std::string path = value_for(program, "LD_LIBRARY_PATH");
  program.environment["LD_PRELOAD"] = preload;
  program.environment["LD_LIBRARY_PATH"] = folder + (path.empty() ? "" : ":") + path;
}

std::string hint_about_other_mpi(const Program& program) {
  const bool redirected =
      value_for(program, "LD_LIBRARY_PATH").find("mpich-abi") != std::string::npos;
  const std::string name = in_quotes(program.arguments[0]);
  for (const std::string& library : libraries_needed_by(program)) {
    if (library == "libmpi.so.40") {
      return name + " was built for Open MPI, and will not use Bulkhead. Rebuild it with mpicc.";
    }
    if (!redirected && library.starts_with("libmpi") && library.ends_with(".so.12")) {
      return name + " was built for MPICH or Intel MPI. Add --mpich-abi to make it use Bulkhead.";
    }
  }
  return "";
}

}  // namespace bulkhead
