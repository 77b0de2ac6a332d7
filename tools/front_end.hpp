// The environment in which a program that was built for MPICH loads Bulkhead.
#pragma once

#include <dirent.h>

#include <map>
#include <set>

#include "tools/installation.hpp"

namespace bulkhead {

inline std::string front_end_folder() { return library_folder() + "/mpich-abi"; }

inline std::set<std::string> front_end_libraries() {
  std::set<std::string> names;
  DIR* folder = opendir(front_end_folder().c_str());
  if (!folder) return names;
  while (const dirent* entry = readdir(folder)) {
    if (std::string_view(entry->d_name).ends_with(".so.12")) names.insert(entry->d_name);
  }
  closedir(folder);
  return names;
}

// `present_value(name)` gives what a variable holds now. Empty if the front end is not installed.
std::map<std::string, std::string> front_end_variables(const auto& present_value) {
  const auto joined = [](const std::string& first, const std::string& second) {
    return first + (first.empty() || second.empty() ? "" : ":") + second;
  };
  const std::set<std::string> libraries = front_end_libraries();
  if (libraries.empty()) return {};
  // A loaded library satisfies a later need for its name, whatever the RPATH and whoever asks.
  // LD_PRELOAD cannot hold a space, so such a folder is left to the search path.
  const std::string folder = front_end_folder();
  const std::string place = folder.find(' ') == std::string::npos ? folder + "/" : "";
  std::string preload = present_value("LD_PRELOAD");
  for (const std::string& name : libraries) preload = joined(preload, place + name);
  return {{"LD_PRELOAD", preload},
          {"LD_LIBRARY_PATH", joined(folder, present_value("LD_LIBRARY_PATH"))},
          {"PYTHONPATH", joined(present_value("PYTHONPATH"), folder + "/python")}};
}

}  // namespace bulkhead
