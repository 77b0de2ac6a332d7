#include "recovery/archive.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "collectives/collectives.hpp"
#include "core/launch/job.hpp"
#include "core/launch/speak.hpp"
#include "recovery/checkpoint_file.hpp"

namespace bulkhead::kit {
namespace {

// Far from overflow, whatever a stranger has named a folder.
constexpr Count highest_number = Count{1} << 62;

struct Folder {
  Count number = 0;
  Count version = 0;
  std::uint64_t writer = 0;

  std::string name() const {
    char text[96];
    std::snprintf(text, sizeof text, "checkpoint-%" PRId64 "-%" PRId64 "-%016" PRIx64, number,
                  version, writer);
    return text;
  }
  std::string path(const std::string& directory) const { return directory + "/" + name(); }
  std::string file(const std::string& directory, Seat seat) const {
    return path(directory) +
           (seat == FileIdentity::manifest ? "/manifest" : "/rank-" + std::to_string(seat));
  }
  bool is_complete(const std::string& directory) const {
    return access(file(directory, FileIdentity::manifest).c_str(), F_OK) == 0 || errno != ENOENT;
  }
};

// Gives 0 or an `errno`.
int list_names(const std::string& path, std::vector<std::string>& names) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return errno;
  while (const dirent* entry = readdir(folder.get())) names.emplace_back(entry->d_name);
  return 0;
}

// Newest first.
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
  std::sort(folders.begin(), folders.end(),
            [](const Folder& a, const Folder& b) { return a.number > b.number; });
  return error;
}

// The manifest goes first, so that half a checkpoint never looks whole. Strangers' files stay.
void remove_folder(const std::string& directory, const Folder& folder) {
  const std::string path = folder.path(directory) + "/";
  unlink(folder.file(directory, FileIdentity::manifest).c_str());
  std::vector<std::string> names;
  list_names(path, names);
  for (const std::string& name : names) {
    if (name.starts_with("rank-") || name == "manifest.new") unlink((path + name).c_str());
  }
  rmdir(path.c_str());
}

// Keeps one checkpoint below the newest: `last_good` if that is known, since a later one may have
// been refused.
void prune(const std::string& directory, Count newest, Count last_good) {
  std::vector<Folder> folders;
  list_folders(directory, folders);
  bool has_fallback = false;
  for (const Folder& folder : folders) {
    if (folder.number >= newest) continue;
    const bool is_fit = last_good == 0 || folder.number <= last_good;
    if (!has_fallback && is_fit && folder.is_complete(directory)) {
      has_fallback = true;
    } else {
      remove_folder(directory, folder);
    }
  }
}

Count highest_in(const std::string& directory) {
  std::vector<Folder> folders;
  list_folders(directory, folders);
  return folders.empty() ? 0 : folders.front().number;
}

bool succeeded(const char* problem, const char* verb, const std::string& path) {
  if (problem) speak("%s: cannot %s %s: %s", Signature().text, verb, path.c_str(), problem);
  return !problem;
}

bool make_folder(const std::string& path) {
  const bool exists = mkdir(path.c_str(), 0777) == 0 || errno == EEXIST;
  return succeeded(exists ? nullptr : describe_errno(errno), "make", path);
}

bool write_piece(const std::string& directory, const Folder& folder, Seat seat,
                 const Piece& piece) {
  const std::string path = folder.file(directory, seat);
  return make_folder(directory) && make_folder(folder.path(directory)) &&
         succeeded(
             write_checkpoint_file(path, {folder.version, folder.writer, seat}, piece.bytes()),
             "write", path);
}

std::string pack_manifest(std::span<const Count> sizes, const std::string& name) {
  const Count seats = std::ssize(sizes);
  std::string bytes(reinterpret_cast<const char*>(&seats), sizeof seats);
  return bytes.append(reinterpret_cast<const char*>(sizes.data()), sizes.size_bytes()).append(name);
}

bool publish(const std::string& directory, const Folder& folder, std::span<const char> manifest) {
  const std::string path = folder.file(directory, FileIdentity::manifest);
  const std::string draft = path + ".new";
  const char* problem =
      write_checkpoint_file(draft, {folder.version, folder.writer}, std::as_bytes(manifest));
  if (!problem) problem = flush_folder(folder.path(directory));
  if (!problem && rename(draft.c_str(), path.c_str()) != 0) problem = describe_errno(errno);
  if (!problem) problem = flush_folder(folder.path(directory));
  if (!problem) problem = flush_folder(directory);
  return succeeded(problem, "write", path);
}

// Gives what is wrong with a manifest for this job, or null.
const char* unpack_manifest(std::span<const std::byte> bytes, const Options& options, bool shrinks,
                            std::span<Count> sizes) {
  Count seats = 0;
  if (bytes.size() >= sizeof seats) std::memcpy(&seats, bytes.data(), sizeof seats);
  if (seats != std::ssize(sizes) || bytes.size() < sizeof seats + sizes.size_bytes()) {
    return "it is from a job with another number of ranks";
  }
  std::memcpy(sizes.data(), bytes.data() + sizeof seats, sizes.size_bytes());
  const auto name = bytes.subspan(sizeof seats + sizes.size_bytes());
  if (std::string_view(reinterpret_cast<const char*>(name.data()), name.size()) != options.name) {
    return "it is from a computation with another recovery_name";
  }
  if (!shrinks && std::find(sizes.begin(), sizes.end(), 0) != sizes.end()) {
    return "it is from a job that had shrunk, and recovery_without_spares is not \"shrink\"";
  }
  return nullptr;
}

bool read_manifest(const Options& options, bool shrinks, const Folder& folder,
                   std::span<Count> sizes) {
  const std::string path = folder.file(options.directory, FileIdentity::manifest);
  Piece contents;
  const char* problem = read_checkpoint_file(path, {folder.version, folder.writer}, contents);
  if (!problem) problem = unpack_manifest(contents.bytes(), options, shrinks, sizes);
  return succeeded(problem, "use", path);
}

bool read_pieces(const std::string& directory, const Folder& folder, std::span<const Seat> seats,
                 Checkpoint& checkpoint) {
  for (const Seat seat : seats) {
    if (checkpoint.sizes[seat] == 0) continue;
    const std::string path = folder.file(directory, seat);
    Piece& piece = checkpoint.pieces[seat];
    const char* problem = read_checkpoint_file(path, {folder.version, folder.writer, seat}, piece);
    if (!problem && piece.size() != checkpoint.sizes[seat]) problem = "it contradicts the manifest";
    if (!succeeded(problem, "use", path)) return false;
  }
  return true;
}

Status holds_everywhere(Communicator& comm, bool& holds) {
  Count value = holds ? 1 : 0;
  BULKHEAD_TRY(allreduce(comm, &value, 1, MPI_MIN));
  holds = value != 0;
  return {};
}

}  // namespace

Status Archive::save(const Checkpoint& checkpoint, Status& outcome) {
  Communicator& comm = crew_.inner();
  const std::string& directory = options_.directory;
  Count known[] = {std::max(last_used_, comm.rank() == 0 ? highest_in(directory) : 0), last_good_};
  BULKHEAD_TRY(allreduce(comm, known, 2, MPI_MAX));
  last_used_ = known[0] + 1;
  last_good_ = known[1];
  const Folder folder{last_used_, checkpoint.version,
                      comm.context().hash() ^ std::uint64_t{job().id} << 32};
  bool whole =
      write_piece(directory, folder, crew_.own_seat(), checkpoint.pieces.at(crew_.own_seat()));
  BULKHEAD_TRY(holds_everywhere(comm, whole));
  if (comm.rank() == 0) {
    whole = whole && publish(directory, folder, pack_manifest(checkpoint.sizes, options_.name));
    whole ? prune(directory, folder.number, last_good_) : remove_folder(directory, folder);
  }
  BULKHEAD_TRY(holds_everywhere(comm, whole));
  if (whole) {
    last_good_ = folder.number;
  } else {
    outcome = fail(MPI_ERR_IO, "checkpoint %" PRId64 " is in memory, but could not be saved in %s",
                   checkpoint.version, directory.c_str());
  }
  return {};
}

Status Archive::load(std::span<const Seat> seats, Checkpoint& checkpoint, Status& outcome) {
  Communicator& comm = crew_.inner();
  const std::string& directory = options_.directory;
  std::vector<Folder> folders;
  bool sound = true;  // Nothing has been refused.
  if (comm.rank() == 0) {
    const int error = list_folders(directory, folders);
    sound = succeeded(error == 0 || error == ENOENT ? nullptr : describe_errno(error), "read",
                      directory);
  }
  for (auto next = folders.begin();;) {
    checkpoint = {0, std::vector<Count>(crew_.seat_count()), {}};
    Folder folder;
    for (; next != folders.end() && folder.version == 0; ++next) {
      if (!next->is_complete(directory)) continue;
      if (read_manifest(options_, crew_.shrinks(), *next, checkpoint.sizes)) folder = *next;
      sound = sound && folder.version != 0;
    }
    BULKHEAD_TRY(bcast(comm, Data::raw(&folder, sizeof folder), 0));
    if (folder.version == 0) break;
    const auto sizes_bytes = static_cast<Count>(std::span(checkpoint.sizes).size_bytes());
    BULKHEAD_TRY(bcast(comm, Data::raw(checkpoint.sizes.data(), sizes_bytes), 0));
    sound = read_pieces(directory, folder, seats, checkpoint);
    BULKHEAD_TRY(holds_everywhere(comm, sound));
    if (!sound) continue;
    checkpoint.version = folder.version;
    last_good_ = folder.number;
    return {};
  }
  BULKHEAD_TRY(holds_everywhere(comm, sound));
  if (!sound) outcome = fail(MPI_ERR_IO, "no checkpoint in %s can be used", directory.c_str());
  return {};
}

}  // namespace bulkhead::kit
