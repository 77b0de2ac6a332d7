#include "recovery/directories.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "recovery/disk_changes.hpp"

namespace bulkhead::kit {
namespace {

// bulkhead-sweep gives each of its runs an empty folder, to keep checkpoints in instead.
constexpr char sweep_variable[] = "_BULKHEAD_CHECKPOINTS";

std::string digest_of(const std::string& path) {
  return std::to_string(checksum_of(std::as_bytes(std::span(path))));
}

}  // namespace

std::string absolute_path_of(const std::string& path) {
  char current[PATH_MAX];
  if (path.starts_with('/') || !getcwd(current, sizeof current)) return path;
  return current + ("/" + path);
}

std::string locate_directory(const std::string& directory) {
  const char* instead = std::getenv(sweep_variable);
  return instead ? instead + ("/" + digest_of(directory)) : absolute_path_of(directory);
}

LocalDirectory::LocalDirectory(const std::string& given)
    : root_(given.empty() ? "" : locate_directory(given)) {}

std::string LocalDirectory::path(const std::string& shared) const {
  return root_ + "/bulkhead-" + digest_of(shared);
}

// The root may be one that all users of the node write in, such as /tmp.
bool LocalDirectory::make(const std::string& shared) const {
  const std::string own = path(shared);
  if (!make_folder(root_) || !make_folder(own, 0700)) return false;
  struct stat facts {};
  const bool is_own =
      lstat(own.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid();
  return succeeded(is_own ? nullptr : "it is not a folder of this user", "write in", own);
}

void LocalDirectory::prune(const std::string& shared, std::int64_t highest_number) const {
  std::vector<Folder> folders;
  list_folders(path(shared), folders);
  for (const Folder& folder : folders) {
    if (folder.number <= highest_number && !folder.is_complete(shared)) {
      remove_folder(path(shared), folder);
    }
  }
}

}  // namespace bulkhead::kit
