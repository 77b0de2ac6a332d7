// One checkpoint's folder on disk, as a reader sees it. This needs no engine.
#pragma once

#include <string>

#include "core/config/attempt.hpp"
#include "recovery/manifest.hpp"

namespace bulkhead::kit {

inline constexpr char finished_file[] = "/finished";

struct Folder {
  Count number = 0;
  Count version = 0;
  std::uint64_t writer = 0;

  std::string name() const;
  std::string path(const std::string& directory) const { return directory + "/" + name(); }
  Record manifest_record(const std::string& directory) const;
  Record piece_record(const std::string& directory, const Manifest& manifest, int first_rank) const;

  bool is_complete(const std::string& directory) const;
  // Whether the run that it belongs to has come to its end.
  bool is_finished(const std::string& directory) const;
  // The attempt of mpiexec in which it did, if that is known.
  Attempt finished_by(const std::string& directory) const;
  // Gives what is wrong, or null.
  const char* read_manifest(const std::string& directory, Manifest& manifest) const;
};

// Both give 0 or an `errno`. The newest folder comes first.
int list_names(const std::string& path, std::vector<std::string>& names);
int list_folders(const std::string& directory, std::vector<Folder>& folders);

}  // namespace bulkhead::kit
