// Checkpoints in a directory that all ranks share, and on the nodes' own disks.
//
// Each has a folder of its own, which counts only once its manifest has been renamed into place.
// Folders are numbered in the order of their making, since versions can go back. No two writers
// share a folder, and a writer removes only lower numbers: so a rank that was given up for dead,
// and wakes, cannot spoil a later checkpoint.
//
// One job at a time has the directory. It takes and removes only the checkpoints of its own
// computation, and of those only the ones whose run has not finished.
#pragma once

#include <string>

#include "recovery/claim.hpp"
#include "recovery/directories.hpp"
#include "recovery/disk_writer.hpp"
#include "recovery/folder.hpp"
#include "recovery/homes.hpp"

namespace bulkhead::kit {

// The steps of a `Membership::together` among these return errors of communication. What went wrong
// on disk is printed where it is found, and is in `outcome` on all.
class Archive final : public Component {
 public:
  Archive(const Membership& membership, const Homes& homes, const Options& options);

  // Collective over `all`, with one outcome at all survivors: names the computation and claims the
  // directory.
  Status open(Communicator& all);

  // These are steps.
  // After a repair: informs new members, and replaces the claim's dead holders.
  Status follow_repair();
  // Waits for the writes in progress, and tells all how they have ended.
  Status settle();
  // That, and makes sure that the run still has the directory.
  Status prepare_to_save(Status& outcome);
  // Loads the newest checkpoint that is whole. Its version is 0 if there is none, which is an error
  // if any was refused. Each piece is then at its home, or else at some other member.
  Status load(Checkpoint& checkpoint, Status& outcome);

  struct Destination {
    Folder folder;
    Manifest manifest;
  };
  // After `prepare_to_save`. Local, but all must call it alike.
  Destination choose_destination(const Checkpoint& checkpoint, Level level);
  // Writes the caller's piece at once, and gives it as one on disk; or nothing.
  Result<std::optional<Piece>> write_now(const Destination& to, const Contents& contents) const;

  // All must call these after the same agreement.
  // The pieces must stay until `settle`, or `release` of their version.
  void start_saving(Destination to, Checkpoint& checkpoint);
  // The same, after `write_now`.
  void start_publishing(Destination to, bool is_written);
  // Keeps the newest version ready for a request to save, until `withdraw`.
  void keep_ready(Checkpoint& checkpoint);

  void withdraw() { writer_.withdraw(); }
  void release(Count version);

  // These two are right after `settle`.
  bool has_saved(Count folder_number) const {
    return folder_number != 0 && (folder_number == last_good_ || folder_number == last_local_);
  }
  bool has_missed_a_save() const { return last_tried_ > last_good_; }

  // Once all have adopted what `load` gave.
  void announce_resume() const;
  // Once all have agreed that the work is done. Local.
  void finish();

 private:
  struct Found {
    Folder folder;
    Manifest manifest;
  };
  struct Candidates {
    std::vector<Found> own;                                    // Newest first.
    std::vector<std::pair<std::string, std::string>> foreign;  // A path, and whose it is.
    bool any_refused = false;
    bool any_finished = false;
  };

  void on_finalize() override;
  const std::string& directory() const { return applicant_.directory; }
  std::string data_directory(Level level) const;
  bool is_leader() const { return membership_.inner().rank() == 0; }

  // archive.cpp
  void identify(Communicator& comm);
  Status open_among(Communicator& living, Status& outcome);
  Status number_the_run(Communicator& comm);
  Status hold_directory(Communicator& comm, Status& outcome);
  bool is_same_computation(const Manifest& manifest) const;
  bool may_resume_finished(const Folder& folder) const;
  std::vector<Found> own_folders() const;

  // archive_saving.cpp
  Folder next_folder(Count version) const;
  bool make_data_folder(const Destination& to, bool prunes) const;
  DiskWriter::Save save_of(Destination to, const Checkpoint& checkpoint);
  DiskWriter::Save publication_of(const Destination& to);
  bool conclude(const Destination& to, bool all_have_written);
  void prune(const Folder& newest, Level level) const;
  void remove_incomplete(Count highest_number) const;

  // archive_loading.cpp
  bool wants_one_version() const;
  Candidates find_candidates() const;
  void judge(const Folder& folder, Candidates& found) const;
  bool read_piece(const Found& from, FirstRank first_rank, Checkpoint& checkpoint) const;
  Status read_pieces(const Found& from, Checkpoint& checkpoint, bool& is_whole) const;
  Status explain_absence(const Candidates& found, bool any_damaged, Status& outcome) const;

  const Membership& membership_;
  const Homes& homes_;
  const Options& options_;
  const LocalDirectory local_;
  DirectoryClaim::Applicant applicant_;
  std::string name_;
  Count earlier_runs_ = 0;    // That this job has finished, with the same directory and name.
  bool is_informed_ = false;  // It knows the three above. A late replacement learns them then.
  Context followed_;
  Folder resumed_;
  Count has_resumed_ = 0;
  Count takes_requests_ = 0;  // Some member has been told the launcher's signal.
  // Numbers of folders.
  Count last_used_ = 0;     // The highest that it knows of, which a listing may not show yet.
  Count last_tried_ = 0;    // The last in the shared directory that a commit began to write.
  Count unsettled_ = 0;     // The same, until `settle`.
  Count settled_good_ = 0;  // `last_good_`, as all members knew it at the last `settle`.

  // While a save is under way, these are the writer's thread's.
  DirectoryClaim claim_;
  Count last_good_ = 0;   // The last in the shared directory that the run has saved or loaded.
  Count last_local_ = 0;  // The last on the nodes that it has saved.
  Count has_published_ = 0;
  DiskWriter writer_;  // Last, since its thread uses the rest.
};

}  // namespace bulkhead::kit
