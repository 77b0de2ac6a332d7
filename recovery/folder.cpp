#include "recovery/folder.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <memory>

namespace bulkhead::kit {
namespace {

// Far from overflow, whatever another program has named a folder.
constexpr Count highest_number = Count{1} << 62;

}  // namespace

std::string Folder::name() const {
  char text[96];
  std::snprintf(text, sizeof text, "checkpoint-%" PRId64 "-%" PRId64 "-%016" PRIx64, number,
                version, writer);
  return text;
}

bool Folder::is_complete(const std::string& directory) const {
  return access(manifest_record(directory).path.c_str(), F_OK) == 0 || errno != ENOENT;
}

bool Folder::is_finished(const std::string& directory) const {
  return access((path(directory) + finished_file).c_str(), F_OK) == 0;
}

Attempt Folder::finished_by(const std::string& directory) const {
  Attempt attempt;
  const Descriptor mark(
      open((path(directory) + finished_file).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const bool is_whole = mark && read(mark.get(), &attempt, sizeof attempt) == sizeof attempt;
  return is_whole ? attempt : Attempt{};
}

Record Folder::manifest_record(const std::string& directory) const {
  return {path(directory) + "/manifest", version, writer};
}

Record Folder::piece_record(const std::string& directory, const Manifest& manifest,
                            int first_rank) const {
  const Manifest::Place& place = manifest.places[first_rank];
  return {
      path(directory) + (manifest.format == 1 ? "/rank-" : "/data-") + std::to_string(place.file),
      version,
      writer,
      first_rank,
      manifest.format,
      place.length,
      place.offset};
}

const char* Folder::read_manifest(const std::string& directory, Manifest& manifest) const {
  Record record = manifest_record(directory);
  std::string contents;
  const char* problem = read_record(record, [&](Count length) {
    contents.resize(length);
    return reinterpret_cast<std::byte*>(contents.data());
  });
  return problem ? problem : manifest.decode(record.format, contents);
}

int list_names(const std::string& path, std::vector<std::string>& names) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return errno;
  while (const dirent* entry = readdir(folder.get())) names.emplace_back(entry->d_name);
  return 0;
}

int list_folders(const std::string& directory, std::vector<Folder>& folders) {
  constexpr std::string_view prefix = "checkpoint-";
  std::vector<std::string> names;
  const int error = list_names(directory, names);
  for (const std::string& name : names) {
    if (!name.starts_with(prefix)) continue;
    char* rest = nullptr;
    Folder folder{std::strtoll(name.c_str() + prefix.size(), &rest, 10)};
    if (*rest == '-') folder.version = std::strtoll(rest + 1, &rest, 10);
    if (*rest == '-') folder.writer = std::strtoull(rest + 1, nullptr, 16);
    const bool is_in_range = folder.number > 0 && folder.number < highest_number &&
                             folder.version > 0 && folder.version < highest_number;
    if (is_in_range && folder.name() == name) folders.push_back(folder);
  }
  // Two requested saves may have one number.
  std::ranges::sort(folders, std::greater(),
                    [](const Folder& folder) { return std::pair(folder.number, folder.version); });
  return error;
}

}  // namespace bulkhead::kit
