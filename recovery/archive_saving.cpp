// How a checkpoint gets to disk, and which older ones then go.
#include <algorithm>

#include "core/base/memory.hpp"
#include "recovery/archive.hpp"
#include "recovery/disk_changes.hpp"

namespace bulkhead::kit {
namespace {

constexpr int most_files_by_default = 64;

}  // namespace

// The writer is not named by the job's id, which spawned members do not share.
Folder Archive::next_folder(Count version) const {
  return {last_used_ + 1, version, membership_.inner().context().hash() + applicant_.run};
}

// A node's disk has a file for each piece, since it gets only some of them.
Archive::Destination Archive::choose_destination(const Checkpoint& checkpoint, Level level) {
  Destination to{next_folder(checkpoint.version), {}};
  last_used_ = to.folder.number;
  to.manifest.level = level;
  to.manifest.is_portable = checkpoint.is_portable;
  to.manifest.name = name_;
  const int shared_files = options_.disk_files != Options::automatic
                               ? options_.disk_files
                               : std::min(homes_.machine_count(), most_files_by_default);
  to.manifest.lay_out(checkpoint.sizes,
                      level == Level::local ? checkpoint.piece_count() : shared_files);
  return to;
}

bool Archive::make_data_folder(const Destination& to, bool prunes) const {
  if (prunes && local_.exists()) local_.prune(directory(), to.folder.number - 1);
  return (to.manifest.level == Level::shared || local_.make(directory())) &&
         make_folder(to.folder.path(data_directory(to.manifest.level)));
}

Result<std::optional<Piece>> Archive::write_now(const Destination& to,
                                                const Contents& contents) const {
  const Record record = to.folder.piece_record(data_directory(to.manifest.level), to.manifest,
                                               membership_.own_first_rank());
  const bool prunes = homes_.is_first_of_machine();
  std::optional<RecordWriter> writer;
  if (const Unlocked unlocked; make_data_folder(to, prunes)) writer.emplace(record);
  if (!writer) return std::optional<Piece>();
  BULKHEAD_TRY(contents.pour([&](std::span<const std::byte> bytes) { writer->append(bytes); }));
  const Unlocked unlocked;
  return writer->finish(record.path) ? std::optional(Piece(record)) : std::nullopt;
}

DiskWriter::Save Archive::publication_of(const Destination& to) {
  DiskWriter::Save save{to.folder.version, to.manifest.level == Level::shared, {}, {}};
  if (is_leader()) save.conclude = [this, to](bool all) { return conclude(to, all); };
  return save;
}

DiskWriter::Save Archive::save_of(Destination to, const Checkpoint& checkpoint) {
  const Level level = to.manifest.level;
  std::vector<std::pair<Record, const Piece*>> pieces;
  for (const FirstRank first_rank :
       level == Level::local ? homes_.for_local_disk(checkpoint) : homes_.at_home(checkpoint)) {
    pieces.emplace_back(to.folder.piece_record(data_directory(level), to.manifest, first_rank),
                        checkpoint.find(first_rank));
  }
  DiskWriter::Save save = publication_of(to);
  save.write = [this, to = std::move(to), pieces, prunes = homes_.is_first_of_machine()] {
    return make_data_folder(to, prunes) && std::ranges::all_of(pieces, [](const auto& each) {
             RecordWriter writer(each.first);
             const Status poured =
                 each.second->pour([&](std::span<const std::byte> bytes) { writer.append(bytes); });
             return succeeded(poured.ok() ? nullptr : take_cause(poured.code), "write",
                              each.first.path) &&
                    writer.finish(each.first.path);
           });
  };
  return save;
}

void Archive::start_saving(Destination to, Checkpoint& checkpoint) {
  const ReserveScope reserve;  // The others count on this rank's vote.
  if (to.manifest.level == Level::shared) {
    unsettled_ = last_tried_ = checkpoint.folder_number = to.folder.number;
  }
  writer_.start(membership_.inner(), save_of(std::move(to), checkpoint));
}

void Archive::start_publishing(Destination to, bool is_written) {
  const ReserveScope reserve;
  if (to.manifest.level == Level::shared) last_tried_ = to.folder.number;
  DiskWriter::Save save = publication_of(to);
  save.write = [is_written] { return is_written; };
  writer_.start(membership_.inner(), std::move(save));
}

// Whether a vote is opened must depend on nothing but what all members share.
void Archive::keep_ready(Checkpoint& checkpoint) {
  if (!takes_requests_) return;
  const ReserveScope reserve;
  const bool is_under_way = checkpoint.folder_number != 0 && checkpoint.folder_number == unsettled_;
  const bool is_saved = checkpoint.version == 0 || (checkpoint.folder_number != 0 &&
                                                    checkpoint.folder_number == settled_good_);
  writer_.set_newest(checkpoint.version, is_leader(), is_saved);
  if (is_saved || is_under_way) return;
  Destination to = choose_destination(checkpoint, Level::shared);
  checkpoint.folder_number = to.folder.number;
  DiskWriter::Save save = save_of(std::move(to), checkpoint);
  // No agreement has just shown that the run still has the directory.
  save.write = [this, write = std::move(save.write), speaks = is_leader()] {
    if (is_claimed_by(applicant_)) return write();
    return speaks && succeeded("it is no longer this job's to use", "save in", directory());
  };
  writer_.keep_ready(membership_.inner(), std::move(save));
}

void Archive::release(Count version) {
  if (writer_.is_saving(version)) writer_.wait();
}

// The job may have been suspended while it wrote, and have lost the directory.
bool Archive::conclude(const Destination& to, bool all_have_written) {
  if (!all_have_written || !claim_.acquire(applicant_).ok() ||
      !publish_manifest(directory(), to.folder, to.manifest)) {
    remove_folder(directory(), to.folder);
    return false;
  }
  prune(to.folder, to.manifest.level);
  (to.manifest.level == Level::local ? last_local_ : last_good_) = to.folder.number;
  has_published_ = 1;
  return true;
}

// Any newer checkpoint replaces a local one. Of the shared ones, those above the last good one have
// been refused or passed over, and so are no fallback.
void Archive::prune(const Folder& newest, Level level) const {
  int kept = 1;
  for (const auto& [folder, manifest] : own_folders()) {
    if (folder.number >= newest.number) continue;
    const bool is_fit = last_good_ == 0 || folder.number <= last_good_;
    const bool stays = manifest.level == Level::shared &&
                       (level == Level::local || options_.keep == Options::automatic ||
                        (is_fit && kept++ < options_.keep));
    if (!stays) remove_folder(directory(), folder);
  }
  remove_incomplete(newest.number - 1);
}

// Nobody can complete these any more.
void Archive::remove_incomplete(Count highest_number) const {
  std::vector<Folder> folders;
  list_folders(directory(), folders);
  for (const Folder& folder : folders) {
    if (folder.number <= highest_number && !folder.is_complete(directory())) {
      remove_folder(directory(), folder);
    }
  }
}

}  // namespace bulkhead::kit
