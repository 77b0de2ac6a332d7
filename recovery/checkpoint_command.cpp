// bulkhead-checkpoint: lists and verifies the checkpoints in a directory. It changes nothing.
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <ctime>

#include "core/config/words.hpp"
#include "recovery/computation_name.hpp"
#include "recovery/folder.hpp"

namespace bulkhead::kit {
namespace {

constexpr char usage[] =
    "usage: bulkhead-checkpoint list DIRECTORY\n"
    "       bulkhead-checkpoint verify DIRECTORY [VERSION]\n";
constexpr int damage_status = 1, usage_status = 2;

std::string time_of_writing(const std::string& path) {
  struct stat facts {};
  std::tm parts{};
  char text[32] = "-";
  if (stat(path.c_str(), &facts) == 0 && localtime_r(&facts.st_mtime, &parts)) {
    std::strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
  }
  return text;
}

void list_one(const std::string& directory, const Folder& folder) {
  Manifest manifest;
  const char* state = folder.is_finished(directory) ? "finished" : "unfinished";
  if (!folder.is_complete(directory) || folder.read_manifest(directory, manifest)) {
    state = folder.is_complete(directory) ? "damaged" : "incomplete";
    std::printf("%-8" PRId64 " %-10s %-6s %-9s %-14s %-6s %-19s %s\n", folder.version, state, "-",
                "-", "-", "-", "-", folder.name().c_str());
    return;
  }
  std::uint64_t bytes = 0;
  for (const Manifest::Place& place : manifest.places) bytes += place.length;
  const std::string ranks =
      std::to_string(manifest.places.size()) + (manifest.is_portable ? ",any" : "");
  std::printf("%-8" PRId64 " %-10s %-6s %-9s %-14" PRIu64 " %-6u %-19s %s  %s\n", folder.version,
              state, manifest.level == Level::local ? "local" : "shared", ranks.c_str(), bytes,
              manifest.format, time_of_writing(folder.manifest_record(directory).path).c_str(),
              folder.name().c_str(), describe_name(manifest.name).c_str());
}

bool verify_one(const std::string& directory, const Folder& folder) {
  const std::string name = folder.name();
  Manifest manifest;
  if (const char* problem = folder.read_manifest(directory, manifest)) {
    std::printf("%s: damaged: manifest: %s\n", name.c_str(), problem);
    return false;
  }
  if (manifest.level == Level::local) {
    std::printf("%s: the manifest is whole; the data are on the nodes' own disks\n", name.c_str());
    return true;
  }
  bool is_whole = true;
  for (int rank = 0; rank < std::ssize(manifest.places); ++rank) {
    Record record = folder.piece_record(directory, manifest, rank);
    const char* problem = record.length > 0 ? read_record(record) : nullptr;
    if (!problem) continue;
    std::printf("%s: damaged: rank %d in %s: %s\n", name.c_str(), rank,
                record.path.substr(record.path.rfind('/') + 1).c_str(), problem);
    is_whole = false;
  }
  if (is_whole) std::printf("%s: whole\n", name.c_str());
  return is_whole;
}

int verify_all(const std::string& directory, std::vector<Folder> folders,
               std::optional<Count> version) {
  std::erase_if(folders, [&](const Folder& folder) {
    return !folder.is_complete(directory) || (version && folder.version != *version);
  });
  if (folders.empty()) {
    std::fprintf(stderr, "bulkhead-checkpoint: %s has no complete checkpoint%s\n",
                 directory.c_str(), version ? " of that version" : "");
    return damage_status;
  }
  const auto damaged = std::ranges::count_if(
      folders, [&](const Folder& folder) { return !verify_one(directory, folder); });
  return damaged > 0 ? damage_status : 0;
}

int run_command(const Words& words) {
  if (words.size() == 1 && (words[0] == "--help" || words[0] == "-h")) {
    return std::fputs(usage, stdout) < 0;
  }
  const bool lists = words.size() == 2 && words[0] == "list";
  const std::optional<Count> version = words.size() == 3 ? parse_integer(words[2]) : std::nullopt;
  if (!lists && !((words.size() == 2 || version) && words[0] == "verify")) {
    std::fputs(usage, stderr);
    return usage_status;
  }
  const std::string directory(words[1]);
  std::vector<Folder> folders;
  if (const int error = list_folders(directory, folders)) {
    std::fprintf(stderr, "bulkhead-checkpoint: cannot read %s: %s\n", directory.c_str(),
                 describe_errno(error));
    return usage_status;
  }
  if (!lists) return verify_all(directory, folders, version);
  std::printf("%-8s %-10s %-6s %-9s %-14s %-6s %-19s %s\n", "VERSION", "STATE", "LEVEL", "RANKS",
              "BYTES", "FORMAT", "WRITTEN", "FOLDER AND COMPUTATION");
  for (const Folder& folder : folders) list_one(directory, folder);
  return 0;
}

}  // namespace
}  // namespace bulkhead::kit

int main(int argc, char** argv) { return bulkhead::kit::run_command({argv + 1, argv + argc}); }
