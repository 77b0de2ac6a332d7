// Which checkpoint on disk a restore takes, and how it is read.
#include <unistd.h>

#include <algorithm>
#include <cinttypes>

#include "collectives/collectives.hpp"
#include "core/bootstrap/speak.hpp"
#include "recovery/archive.hpp"
#include "recovery/computation_name.hpp"
#include "recovery/disk_changes.hpp"
#include "recovery/exchange.hpp"

namespace bulkhead::kit {

// The user's choice holds until the run has a checkpoint of its own.
bool Archive::wants_one_version() const {
  return options_.resume_version != Options::automatic && !has_published_;
}

void Archive::judge(const Folder& folder, Candidates& found) const {
  const std::string path = folder.manifest_record(directory()).path;
  Manifest manifest;
  const char* problem = folder.read_manifest(directory(), manifest);
  const bool is_own = !problem && is_same_computation(manifest);
  const bool may_resume = wants_one_version() || may_resume_finished(folder);
  if (folder.is_finished(directory()) && !((is_own || problem) && may_resume)) {
    found.any_finished = found.any_finished || is_own;
    return;
  }
  if (is_own && !manifest.is_portable && !options_.expects_shrink &&
      std::ranges::count(manifest.sizes(), 0) > 0) {
    problem = "it is from a job that had shrunk, and recovery_without_spares is not \"shrink\"";
  } else if (is_own && manifest.level == Level::local && !local_.exists()) {
    problem = "its data are on the nodes' own disks, and no recovery_local_directory is given";
  }
  if (!succeeded(problem, "use", path)) {
    found.any_refused = true;
  } else if (is_own) {
    found.own.push_back({folder, std::move(manifest)});
  } else if (manifest.name != name_ && without_number(manifest.name) == without_number(name_)) {
    return;  // Another run of this job will resume it.
  } else if (!manifest.is_portable && std::ssize(manifest.places) != membership_.first_size()) {
    found.foreign.emplace_back(path, "it is from a job with another number of ranks, " +
                                         std::to_string(manifest.places.size()) +
                                         ", and not all of its buffers are parts or replicated");
  } else {
    found.foreign.emplace_back(
        path, "it is from a computation with another recovery_name, program or arguments: " +
                  describe_name(manifest.name));
  }
}

Archive::Candidates Archive::find_candidates() const {
  const Unlocked unlocked;
  Candidates found;
  std::vector<Folder> folders;
  const int error = list_folders(directory(), folders);
  found.any_refused = !succeeded(error == 0 ? nullptr : describe_errno(error), "read", directory());
  for (const Folder& folder : folders) {
    if (wants_one_version() && folder.version != options_.resume_version) continue;
    if (folder.is_complete(directory())) judge(folder, found);
  }
  return found;
}

bool Archive::read_piece(const Found& from, FirstRank first_rank, Checkpoint& checkpoint) const {
  const Level level = from.manifest.level;
  Record record = from.folder.piece_record(data_directory(level), from.manifest, first_rank);
  const Unlocked unlocked;
  if (level == Level::local && access(record.path.c_str(), F_OK) != 0) return false;
  const bool stays_on_disk = options_.memory == Options::Memory::none;
  Piece piece;
  const char* problem = read_record(record, [&](Count length) {
    if (!stays_on_disk) piece.resize(length);
    return piece.bytes().data();
  });
  if (stays_on_disk) piece = Piece(record);
  if (!problem && !piece.index()) problem = "its layout is impossible";
  if (!problem) checkpoint.pieces[first_rank] = std::move(piece);
  return succeeded(problem, "use", record.path);
}

// A local piece that its home cannot read may be on another node: as a copy, or because the ranks
// have moved.
Status Archive::read_pieces(const Found& from, Checkpoint& checkpoint, bool& is_whole) const {
  std::vector<Count> is_read(checkpoint.piece_count());
  for (const FirstRank first_rank : homes_.at_home(checkpoint)) {
    is_read[first_rank] = read_piece(from, first_rank, checkpoint);
  }
  const auto is_missing = [&](FirstRank first_rank) {
    return checkpoint.sizes[first_rank] > 0 && !is_read[first_rank];
  };
  BULKHEAD_TRY(allreduce(membership_.inner(), is_read.data(), std::ssize(is_read), MPI_MAX));
  if (from.manifest.level == Level::local && options_.memory != Options::Memory::none) {
    const bool searches = homes_.is_first_of_machine();
    for (FirstRank first_rank = 0; searches && first_rank < std::ssize(is_read); ++first_rank) {
      if (is_missing(first_rank)) is_read[first_rank] = read_piece(from, first_rank, checkpoint);
    }
    BULKHEAD_TRY(allreduce(membership_.inner(), is_read.data(), std::ssize(is_read), MPI_MAX));
  }
  is_whole = true;
  for (FirstRank first_rank = 0; first_rank < std::ssize(is_read); ++first_rank) {
    is_whole = is_whole && !is_missing(first_rank);
  }
  return {};
}

Status Archive::load(Checkpoint& checkpoint, Status& outcome) {
  Communicator& comm = membership_.inner();
  checkpoint = {};
  Status held;
  BULKHEAD_TRY(prepare_to_save(held));
  if (held.code == MPI_ERR_FILE_IN_USE) {
    outcome = fail(MPI_ERR_IO, "%s is no longer this job's to use", directory().c_str());
    return {};
  }
  const Candidates found = is_leader() ? find_candidates() : Candidates{};
  bool any_damaged = false;
  for (auto next = found.own.begin();;) {
    Found from = next != found.own.end() ? *next++ : Found{};
    std::string manifest = from.manifest.encode();
    std::uint32_t format = from.manifest.format;
    BULKHEAD_TRY(bcast(comm, Data::raw(&from.folder, sizeof from.folder), 0));
    if (from.folder.version == 0) return explain_absence(found, any_damaged, outcome);
    BULKHEAD_TRY(bcast(comm, Data::raw(&format, sizeof format), 0));
    BULKHEAD_TRY(share_text(comm, manifest, 0));
    from.manifest.decode(newest_format, manifest);
    from.manifest.format = format;

    const bool is_shared = from.manifest.level == Level::shared;
    checkpoint.sizes = from.manifest.sizes();
    bool is_whole = false;
    BULKHEAD_TRY(read_pieces(from, checkpoint, is_whole));
    if (is_whole) {
      checkpoint.version = from.folder.version;
      checkpoint.is_portable = from.manifest.is_portable;
      resumed_ = from.folder;
      has_resumed_ = 1;
      if (is_shared) checkpoint.folder_number = settled_good_ = last_good_ = from.folder.number;
      return {};
    }
    checkpoint = {};
    any_damaged = any_damaged || is_shared;
    // That is to be expected on other nodes, so it does not stand in the way of a fresh start.
    if (!is_shared && is_leader()) {
      speak("these nodes' disks do not have all of version %" PRId64, from.folder.version);
    }
  }
}

Status Archive::explain_absence(const Candidates& found, bool any_damaged, Status& outcome) const {
  for (const auto& [path, owner] : found.foreign) succeeded(owner.c_str(), "use", path);
  bool is_sound = !any_damaged && !found.any_refused && found.foreign.empty();
  BULKHEAD_TRY(holds_everywhere(membership_.inner(), is_sound));
  if (wants_one_version()) {
    outcome = fail(MPI_ERR_IO,
                   "%s has no usable checkpoint of version %" PRId64
                   ". bulkhead-checkpoint lists what it has",
                   directory().c_str(), options_.resume_version);
  } else if (!is_sound) {
    outcome = fail(MPI_ERR_IO, "no checkpoint in %s can be used. To start afresh, remove them",
                   directory().c_str());
  } else if (found.any_finished && outcome.ok()) {
    speak(
        "starting afresh: the checkpoints in %s are from a run that has finished. "
        "BULKHEAD_RECOVERY_RESUME=always would resume them",
        directory().c_str());
  }
  return {};
}

void Archive::announce_resume() const {
  if (!is_leader()) return;
  speak("resuming version %" PRId64 " from %s", resumed_.version,
        resumed_.path(directory()).c_str());
}

}  // namespace bulkhead::kit
