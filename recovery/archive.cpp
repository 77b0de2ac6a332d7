// Whose the directory and its checkpoints are.
#include "recovery/archive.hpp"

#include <unistd.h>

#include <cerrno>
#include <set>

#include "collectives/collectives.hpp"
#include "core/base/memory.hpp"
#include "core/bootstrap/job.hpp"
#include "core/config/attempt.hpp"
#include "core/engine/lock.hpp"
#include "recovery/computation.hpp"
#include "recovery/computation_name.hpp"
#include "recovery/disk_changes.hpp"
#include "recovery/exchange.hpp"
#include "recovery/globals.hpp"

namespace bulkhead::kit {
namespace {

// Enough that some outlive a failure, and few enough for any file system.
constexpr int most_claim_holders = 8;

// A job that is started again may have the id and the contexts that it had before.
std::uint64_t name_run(const Communicator& comm) {
  const Attempt attempts[] = {Attempt::of_slurm(), Attempt::of_mpiexec()};
  return comm.context().hash() ^ std::uint64_t{job().id} << 32 ^
         checksum_of(std::as_bytes(std::span(attempts)));
}

}  // namespace

Archive::Archive(const Membership& membership, const Homes& homes, const Options& options)
    : membership_(membership), homes_(homes), options_(options), local_(options.local_directory) {
  observe();
}

void Archive::on_finalize() {
  writer_.stop();
  claim_.release();
}

std::string Archive::data_directory(Level level) const {
  return level == Level::local ? local_.path(directory()) : directory();
}

void Archive::identify(Communicator& comm) {
  const ReserveScope reserve;
  applicant_ = {locate_directory(options_.directory), name_run(comm), comm.rank()};
  name_ = options_.name;
}

Status Archive::open(Communicator& all) {
  identify(all);
  is_informed_ = true;
  for (Ref<Communicator> living = shrink(all);;) {
    Status outcome;
    Status own;
    try {
      const ReserveScope reserve;
      own = open_among(*living, outcome);
    } catch (const std::bad_alloc&) {
      own = {MPI_ERR_NO_MEM};
    }
    if (!own.ok()) living->revoke();
    const Status agreed = agree_on_success(*living, own);
    if (agreed.ok() && outcome.ok()) {
      writer_.take_requests(applicant_.run);
      writer_.set_newest(0, living->rank() == 0, true);
    }
    if (agreed.ok()) return outcome;
    const int size_before = living->size();
    living = shrink(*living);
    if (living->size() == size_before) return agreed;
  }
}

Status Archive::open_among(Communicator& living, Status& outcome) {
  // Members may come from different jobs.
  std::uint64_t run = applicant_.run;
  BULKHEAD_TRY(bcast(living, Data::raw(&run, sizeof run), 0));
  applicant_.run = run;
  name_ = options_.name;
  if (name_.empty()) BULKHEAD_TRY(name_by_command(living, name_));
  BULKHEAD_TRY(number_the_run(living));
  BULKHEAD_TRY(hold_directory(living, outcome));
  if (!outcome.ok()) return {};
  // A rank that saved elsewhere would find out only when the data are needed.
  bool is_writable = [&] {
    const Unlocked unlocked;
    const char* problem = nullptr;
    if (access(directory().c_str(), W_OK | X_OK) != 0) problem = describe_errno(errno);
    if (!problem && !is_claimed_by(applicant_))
      problem = "rank 0 has another directory of that name";
    return succeeded(problem, "write in", directory()) &&
           (!local_.exists() || local_.make(directory()));
  }();
  BULKHEAD_TRY(holds_everywhere(living, is_writable));
  if (!is_writable) {
    outcome = fail(MPI_ERR_IO, "not all ranks can write in %s%s", directory().c_str(),
                   local_.exists() ? " and in the local directory" : "");
  }
  return {};
}

// A job may run one computation several times, so each run gets a number. Otherwise a job that is
// started again would resume its first run from the checkpoint of a later one. A program that asks
// for a finished run's checkpoints means its runs to be one computation.
Status Archive::number_the_run(Communicator& comm) {
  if (options_.resumes_finished) return {};
  earlier_runs_ = globals.finished_runs[{applicant_.directory, name_}];
  BULKHEAD_TRY(allreduce(comm, &earlier_runs_, 1, MPI_MAX));  // Spares have finished none.
  name_ = numbered_name(name_, earlier_runs_);
  return {};
}

Status Archive::hold_directory(Communicator& comm, Status& outcome) {
  Status acquired;
  if (comm.rank() == 0) {
    const Unlocked unlocked;
    acquired = claim_.acquire(applicant_);
  }
  BULKHEAD_TRY(bcast(comm, Data::raw(&acquired, sizeof acquired), 0));
  if (!acquired.ok()) {
    outcome = fail(
        acquired.code, "%s %s", applicant_.directory.c_str(),
        acquired.code == MPI_ERR_FILE_IN_USE ? "is in use by another job" : "cannot be written");
  } else if (comm.rank() % ((comm.size() - 1) / most_claim_holders + 1) == 0 && comm.rank() != 0) {
    const Unlocked unlocked;
    // If it fails, rank 0's claim stands alone.
    if (claim_.is_holder() || is_claimed_by(applicant_)) static_cast<void>(claim_.join(applicant_));
  }
  return {};
}

Status Archive::follow_repair() {
  Communicator& comm = membership_.inner();
  if (followed_ == comm.context()) return {};
  writer_.wait();
  if (!is_informed_) identify(comm);
  Count most[] = {is_informed_ ? comm.rank() : -1, has_resumed_, earlier_runs_};
  BULKHEAD_TRY(allreduce(comm, most, std::size(most), MPI_MAX));
  if (most[0] < 0 && options_.name.empty()) BULKHEAD_TRY(name_by_command(comm, name_));
  const int root = static_cast<int>(std::max<Count>(most[0], 0));
  has_resumed_ = most[1];
  earlier_runs_ = most[2];
  // Into copies, since a failure may leave them half written.
  DirectoryClaim::Applicant told = applicant_;
  std::string name = name_;
  BULKHEAD_TRY(bcast(comm, Data::raw(&told.run, sizeof told.run), root));
  BULKHEAD_TRY(share_text(comm, told.directory, root));
  BULKHEAD_TRY(share_text(comm, name, root));
  if (!std::exchange(is_informed_, true)) applicant_ = std::move(told);
  name_ = std::move(name);
  writer_.take_requests(applicant_.run);
  BULKHEAD_TRY(settle());
  followed_ = comm.context();
  Status outcome;  // It matters only when the disk is used, and is found again then.
  return hold_directory(comm, outcome);
}

Status Archive::settle() {
  writer_.wait();
  Count most[] = {last_used_,  last_tried_,    last_good_,
                  last_local_, has_published_, writer_.takes_requests()};
  BULKHEAD_TRY(allreduce(membership_.inner(), most, std::size(most), MPI_MAX));
  std::tie(last_used_, last_tried_, last_good_, last_local_, has_published_, takes_requests_) =
      std::tie(most[0], most[1], most[2], most[3], most[4], most[5]);
  settled_good_ = last_good_;
  unsettled_ = 0;
  return {};
}

Status Archive::prepare_to_save(Status& outcome) {
  BULKHEAD_TRY(follow_repair());
  writer_.wait();
  BULKHEAD_TRY(hold_directory(membership_.inner(), outcome));
  std::vector<Folder> folders;
  if (is_leader()) {
    const Unlocked unlocked;
    list_folders(directory(), folders);
  }
  if (!folders.empty()) last_used_ = std::max(last_used_, folders.front().number);
  return settle();
}

bool Archive::is_same_computation(const Manifest& manifest) const {
  // Version 0.1.0 left the name empty where there was no `recovery_name`.
  const bool suits_unnamed = options_.name.empty() && earlier_runs_ == 0;
  const bool has_own_name =
      options_.resumes_finished ? without_number(manifest.name) == name_ : manifest.name == name_;
  return (manifest.is_portable || std::ssize(manifest.places) == membership_.first_size()) &&
         (manifest.name.empty() ? suits_unnamed : has_own_name);
}

// A restart need not repeat what an earlier attempt had finished. That is not so for a requeue,
// since a batch script may run one command on several inputs.
bool Archive::may_resume_finished(const Folder& folder) const {
  return options_.resumes_finished ||
         Attempt::of_mpiexec().follows(folder.finished_by(applicant_.directory));
}

// The complete checkpoints that are this run's to remove or to mark, newest first.
std::vector<Archive::Found> Archive::own_folders() const {
  std::vector<Folder> folders;
  list_folders(directory(), folders);
  std::vector<Found> found;
  // By writer, which also places a checkpoint whose manifest is damaged.
  std::set<std::uint64_t> writers;
  for (const Folder& folder : folders) {
    if (!folder.is_complete(directory())) continue;
    if (folder.is_finished(directory()) && !(has_resumed_ && may_resume_finished(folder))) continue;
    Manifest& manifest = found.emplace_back(Found{folder, {}}).manifest;
    if (folder.read_manifest(directory(), manifest) || !is_same_computation(manifest)) continue;
    if (has_resumed_ || !manifest.name.empty()) writers.insert(folder.writer);
  }
  std::erase_if(found, [&](const Found& each) { return !writers.contains(each.folder.writer); });
  return found;
}

// Every holder of the claim marks them, since any may die first. The oldest is marked first, so
// that it is never the one left to resume. The nodes' disks keep nothing of a finished run.
void Archive::finish() {
  if (!options_.uses_disk()) return;
  writer_.stop();
  const ReserveScope reserve;
  globals.finished_runs[{directory(), std::string(without_number(name_))}] = earlier_runs_ + 1;
  const bool clears_node = local_.exists() && homes_.is_first_of_machine();
  if (!claim_.is_holder() && !clears_node) return;
  const Unlocked unlocked;
  const std::vector<Found> found = own_folders();
  for (auto each = found.rbegin(); each != found.rend(); ++each) {
    if (each->folder.number > last_used_) continue;
    each->manifest.level == Level::local ? remove_folder(directory(), each->folder)
                                         : mark_finished(directory(), each->folder);
  }
  if (clears_node) {
    local_.prune(directory(), last_used_);
    rmdir(local_.path(directory()).c_str());
  }
  if (!claim_.is_holder()) return;
  remove_incomplete(last_used_);
  claim_.release();
  remove_claims_of(applicant_);
}

}  // namespace bulkhead::kit
