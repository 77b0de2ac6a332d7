// Where checkpoints go. The paths are absolute, since the program may change its working directory.
#pragma once

#include <string>

namespace bulkhead::kit {

std::string absolute_path_of(const std::string& path);
std::string locate_directory(const std::string& directory);

// A node's own share of the checkpoints whose manifests are in one shared directory.
class LocalDirectory {
 public:
  // `given` may be empty, for none.
  explicit LocalDirectory(const std::string& given);

  bool exists() const { return !root_.empty(); }
  std::string path(const std::string& shared) const;

  // Call these without the engine lock.
  bool make(const std::string& shared) const;
  // Removes the folders up to that number whose manifests are gone, or never came.
  void prune(const std::string& shared, std::int64_t highest_number) const;

 private:
  const std::string root_;
};

}  // namespace bulkhead::kit
