// Making a checkpoint, and getting it to disk.
#include <bit>
#include <cinttypes>

#include "collectives/collectives.hpp"
#include "core/base/memory.hpp"
#include "core/bootstrap/speak.hpp"
#include "recovery/exchange.hpp"
#include "recovery/globals.hpp"
#include "recovery/parity.hpp"
#include "recovery/store.hpp"

namespace bulkhead::kit {

// What the ranks tell each other first in a commit, a conference or the end, so that they notice if
// they are in different ones. Each word is combined by its maximum.
struct Store::Step {
  Count commits = 0;
  Count confers = 0;
  Count ends = 0;
  Count version = 0;  // A replacement that has not restored does not know it.
  Count has_own_buffers = 0;
  Count is_signaled = 0;
  Count owes_disk = 0;
  CommitSchedule::Times times = {};
};

struct Store::Commit {
  std::optional<Archive::Destination> destination;
  bool is_asked_for = false;  // By a signal.
  Status directory;           // Why the directory cannot be written, if it cannot.
  std::optional<Piece> written;
};

Status Store::share(Step& step, std::vector<Count>& sizes) {
  using Words = std::array<Count, sizeof(Step) / sizeof(Count)>;
  auto words = std::bit_cast<Words>(step);
  sizes.resize(membership_.first_size());
  append_words(sizes, words);
  BULKHEAD_TRY(allreduce(membership_.inner(), sizes.data(), std::ssize(sizes), MPI_MAX));
  std::ranges::copy(std::span(sizes).last(words.size()), words.begin());
  step = std::bit_cast<Step>(words);
  sizes.resize(membership_.first_size());
  if (step.commits + step.confers + step.ends == 1) return {};
  return membership_.announce(
      fail(MPI_ERR_OTHER, "some ranks called MPIX_Recovery_%s, and others MPIX_Recovery_%s",
           step.commits ? "commit" : "commit_if_due", step.ends ? "end" : "commit_if_due"));
}

Status Store::confirm_end() {
  homes_.follow_repair();
  Step step{.ends = 1};
  std::vector<Count> sizes;
  BULKHEAD_TRY(share(step, sizes));
  if (!options_.uses_disk()) return {};
  Status directory;
  return archive_.prepare_to_save(directory);
}

Status Store::spread_next(const Contents& contents) {
  Communicator& comm = membership_.inner();
  const FirstRank own = membership_.own_first_rank();
  const auto is_kept = [&](FirstRank first_rank) {
    return first_rank < next_.piece_count() && next_.sizes[first_rank] > 0 &&
           homes_.is_kept_here(first_rank);
  };
  std::erase_if(next_.pieces, [&](const auto& old) { return !is_kept(old.first); });
  next_.groups = homes_.choose_groups(next_);
  std::erase_if(next_.parities,
                [&](const auto& old) { return old.first != own || comm.size() == 1; });
  BULKHEAD_TRY(next_.pieces[own].pack(contents));

  Exchange exchange(comm);
  for (const int holder : homes_.holders_of(own)) {
    if (holder != comm.rank()) exchange.send(data_of(next_.pieces[own].bytes()), holder, own);
  }
  std::vector<Whereabouts> where;
  for (FirstRank first_rank = 0; first_rank < next_.piece_count(); ++first_rank) {
    const int home = homes_.home_of(first_rank);
    if (!next_.groups.empty()) where.push_back({home, Whereabouts::nowhere, home});
    if (first_rank == own || !is_kept(first_rank)) continue;
    next_.pieces[first_rank].resize(next_.sizes[first_rank]);
    exchange.receive(data_of(next_.pieces[first_rank].bytes()), home, first_rank);
  }
  BULKHEAD_TRY(exchange.run());
  return complete_parity(comm, where, options_.copies, next_, next_);
}

Status Store::plan_disk(Commit& commit, bool is_owed) {
  BULKHEAD_TRY(archive_.follow_repair());
  const bool has_local_level = !options_.local_directory.empty();
  const bool is_shared = is_owed || next_.version % options_.disk_interval == 0 ||
                         (is_disk_only() && !has_local_level);
  if (!is_shared && !has_local_level) return {};
  BULKHEAD_TRY(archive_.prepare_to_save(commit.directory));
  if (!commit.directory.ok()) return {};
  commit.destination = archive_.choose_destination(next_, is_shared ? Level::shared : Level::local);
  return {};
}

Status Store::build_next(Commit& commit) {
  homes_.follow_repair();
  archive_.release(next_.version);
  // Under MPIX_Recovery_run, nobody may have looked at the restore's result.
  if (globals.run) BULKHEAD_TRY(check_restored());
  BULKHEAD_TRY(state_.locate());
  if (!state_.files.empty() && !OutputFiles::flush_streams()) {
    return fail(MPI_ERR_IO, "cannot flush the program's output: %s", describe_errno(errno));
  }
  Step step{.commits = 1,
            .version = current_.version + 1,
            .has_own_buffers = !state_.is_portable(),
            .is_signaled = is_signaled(),
            .owes_disk = owes_disk_};
  next_.sizes.assign(membership_.first_size(), 0);
  Contents contents = state_.contents();
  next_.sizes[membership_.own_first_rank()] = contents.size();
  BULKHEAD_TRY(share(step, next_.sizes));
  next_.version = step.version;
  next_.is_portable = !step.has_own_buffers;
  next_.folder_number = 0;
  commit.is_asked_for = step.is_signaled != 0;
  // Only now, when no other rank can still be writing to the files.
  BULKHEAD_TRY(state_.files.measure());
  if (!state_.files.empty()) contents = state_.contents();

  if (!is_disk_only()) BULKHEAD_TRY(spread_next(contents));
  if (options_.uses_disk()) BULKHEAD_TRY(plan_disk(commit, step.is_signaled || step.owes_disk));
  if (!is_disk_only() || !commit.destination) return {};
  Result<std::optional<Piece>> written = archive_.write_now(*commit.destination, contents);
  commit.written = std::move(*written);
  return written.status();
}

Status Store::miss_the_disk(Count version) const {
  return fail(MPI_ERR_IO, "checkpoint %" PRId64 " %scould not be saved in %s", version,
              is_disk_only() ? "" : "is in memory, but ", options_.directory.c_str());
}

// MPI_ERR_IO comes at all ranks alike.
Status Store::finish_on_disk(Commit& commit) {
  const Count version = is_disk_only() ? next_.version : current_.version;
  has_lost_commit_ = is_disk_only();
  if (!commit.destination) return miss_the_disk(version);
  const Count number = commit.destination->folder.number;
  const bool is_shared = commit.destination->manifest.level == Level::shared;
  if (is_disk_only()) {
    archive_.start_publishing(std::move(*commit.destination), commit.written.has_value());
  } else {
    archive_.start_saving(std::move(*commit.destination), current_);
    if (options_.overlaps && !commit.is_asked_for) return {};
  }
  BULKHEAD_TRY(membership_.together([&] { return archive_.settle(); }));
  if (!archive_.has_saved(number)) return miss_the_disk(version);
  if (!is_disk_only() || !commit.written) return {};
  const ReserveScope reserve;
  has_lost_commit_ = false;
  current_ = std::exchange(next_, {});
  current_.pieces[membership_.own_first_rank()] = std::move(*commit.written);
  current_.folder_number = is_shared ? number : 0;
  settle_on_current();
  return {};
}

Status Store::commit() {
  const Nanoseconds start = monotonic_now();
  const std::uint32_t signals_before = signals();
  Commit commit;
  BULKHEAD_TRY(membership_.together([&] { return build_next(commit); }));
  archive_.withdraw();
  report_recovery(MPI_SUCCESS);
  if (!is_disk_only()) {
    std::swap(current_, next_);
    settle_on_current();
  }
  const bool uses_disk = commit.destination || !commit.directory.ok();
  const Status saved = uses_disk ? finish_on_disk(commit) : Status{};
  journal_version("commit", start, uses_disk && saved.ok());
  if (!saved.ok() && saved.code != MPI_ERR_IO) return saved;
  owes_disk_ = false;
  signals_served_ = signals_before;
  if (check_spread().ok()) keep_current_ready();
  schedule_.note_commit(start, monotonic_now());
  // A job that has lost its directory to another one is not healthy.
  if (saved.ok() || options_.disk_wait == Options::DiskWait::on ||
      commit.directory.code == MPI_ERR_FILE_IN_USE) {
    return saved;
  }
  if (membership_.inner().rank() == 0) speak("%s. The job goes on", take_cause(saved.code));
  return {};
}

Status Store::commit_if_due(bool& committed) {
  Communicator& comm = membership_.inner();
  BULKHEAD_TRY(comm.check_intact());
  if (std::exchange(scheduled_for_, comm.context()) != comm.context()) {
    schedule_.reset(monotonic_now());
  }
  if (options_.commit_interval != 0) {
    if (!schedule_.is_time_to_confer()) return {};
    Step step{
        .confers = 1, .is_signaled = is_signaled(), .times = schedule_.own_times(monotonic_now())};
    std::vector<Count> sizes;
    BULKHEAD_TRY(membership_.together([&] { return share(step, sizes); }));
    if (!schedule_.is_due(step.times, options_, monotonic_now()) && !step.is_signaled) return {};
  }
  BULKHEAD_TRY(commit());
  committed = true;
  return {};
}

// Unless it is there already. Each piece must be at its home.
Status Store::save_current(Status& outcome) {
  std::optional<Archive::Destination> destination;
  BULKHEAD_TRY(membership_.together([&] {
    BULKHEAD_TRY(archive_.prepare_to_save(outcome));
    if (outcome.ok() && current_.version > 0 && !archive_.has_saved(current_.folder_number)) {
      destination = archive_.choose_destination(current_, Level::shared);
    }
    return Status{};
  }));
  if (destination) {
    archive_.start_saving(std::move(*destination), current_);
    BULKHEAD_TRY(membership_.together([&] { return archive_.settle(); }));
  }
  const bool is_saved = current_.version == 0 || archive_.has_saved(current_.folder_number);
  outcome = is_saved ? Status{} : miss_the_disk(current_.version);
  return {};
}

Status Store::flush() {
  if (!options_.uses_disk()) return fail(MPI_ERR_IO, "no recovery_directory has been given");
  if (has_lost_commit_) return miss_the_disk(next_.version);
  BULKHEAD_TRY(check_spread());
  Status outcome;
  BULKHEAD_TRY(save_current(outcome));
  keep_current_ready();
  return outcome;
}

void Store::save_before_giving_up() {
  if (!options_.uses_disk() || is_disk_only()) return;
  membership_.among_survivors([&]() -> Status {
    Checkpoint fresh;
    Status outcome;
    BULKHEAD_TRY(membership_.together([&] { return gather_from_memory(fresh, outcome); }));
    if (!outcome.ok() || fresh.version == 0 || archive_.has_saved(fresh.folder_number)) return {};
    adopt(std::move(fresh), false);
    BULKHEAD_TRY(save_current(outcome));
    if (outcome.ok() && membership_.inner().rank() == 0) {
      speak("version %" PRId64 " is saved in %s for the next job", current_.version,
            options_.directory.c_str());
    }
    return {};
  });
}

}  // namespace bulkhead::kit
