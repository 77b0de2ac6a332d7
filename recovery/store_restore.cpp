// Finding the latest checkpoint, and reading from it.
#include "recovery/store.hpp"

#include <cinttypes>
#include <deque>

#include "collectives/collectives.hpp"
#include "recovery/exchange.hpp"
#include "recovery/inventory.hpp"
#include "recovery/restoration.hpp"

namespace bulkhead::kit {

// What it adds to the current checkpoint is in `fresh`.
Status Store::gather_from_memory(Checkpoint& fresh, Status& outcome) {
  homes_.follow_repair();
  if (options_.uses_disk()) {
    BULKHEAD_TRY(archive_.follow_repair());
    BULKHEAD_TRY(archive_.settle());
  }
  if (is_disk_only()) return {};
  Inventory inventory(membership_.inner(), homes_, options_.copies, current_);
  BULKHEAD_TRY(inventory.take(knows_history_ || !membership_.is_replacement(), fresh));
  outcome = inventory.check_whole(fresh);
  return outcome.ok() && fresh.version > 0 ? inventory.spread(fresh) : Status{};
}

// With `from_disk`, `fresh` is to replace the current checkpoint.
Status Store::gather_latest(Checkpoint& fresh, bool& from_disk, Status& outcome) {
  BULKHEAD_TRY(gather_from_memory(fresh, outcome));
  outcome = membership_.announce(outcome);
  if ((outcome.ok() && fresh.version > 0) || !options_.uses_disk()) return {};
  next_ = {};  // To make room.
  BULKHEAD_TRY(archive_.load(fresh, outcome));
  from_disk = fresh.version > 0;
  if (from_disk) outcome = {};
  if (!from_disk || is_disk_only()) return {};
  fresh.groups = homes_.choose_groups(fresh);
  Inventory inventory(membership_.inner(), homes_, options_.copies, fresh);
  BULKHEAD_TRY(inventory.take(true, fresh));
  return inventory.spread(fresh);
}

// A setting can make any program shrink, even one that would then lose the work of the dead.
Status Store::check_nothing_is_dropped(const Checkpoint& checkpoint) const {
  if (checkpoint.is_portable || options_.expects_shrink) return {};
  for (FirstRank first_rank = 0; first_rank < checkpoint.piece_count(); ++first_rank) {
    if (checkpoint.sizes[first_rank] == 0 || membership_.rank_of(first_rank) != MPI_UNDEFINED) {
      continue;
    }
    return membership_.announce(fail(
        MPIX_ERR_DATA_LOST,
        "the job has shrunk, and nobody would take over rank %d's buffers: they are neither parts "
        "nor replicated",
        first_rank));
  }
  return {};
}

void Store::adopt(Checkpoint fresh, bool from_disk) {
  if (!from_disk && !is_disk_only()) {
    fresh.pieces.merge(current_.pieces);
    fresh.parities.merge(current_.parities);
  }
  current_ = std::move(fresh);
  settle_on_current();
}

Status Store::restore(Count& version) {
  constexpr int buffers_fit = 2, files_fit = 4;
  const Nanoseconds start = monotonic_now();
  is_half_restored_ = false;
  has_unfilled_buffers_ = true;
  Checkpoint fresh;
  bool from_disk = false;
  Status outcome;
  Restoration restoration(membership_, homes_, state_);
  int flags = buffers_fit | files_fit;
  BULKHEAD_TRY(membership_.together(
      [&]() -> Status {
        BULKHEAD_TRY(gather_latest(fresh, from_disk, outcome));
        if (outcome.ok()) outcome = check_nothing_is_dropped(fresh);
        if (!outcome.ok()) return {};
        BULKHEAD_TRY(restoration.prepare(fresh, [&](FirstRank first_rank) {
          const Piece* piece = fresh.find(first_rank);
          return piece || from_disk || fresh.version == 0 ? piece : current_.find(first_rank);
        }));
        const int misfit = restoration.misfit().code;
        if (misfit != MPI_SUCCESS) flags &= ~(misfit == MPI_ERR_TRUNCATE ? buffers_fit : files_fit);
        return {};
      },
      flags));
  if (outcome.code == MPIX_ERR_DATA_LOST) report_recovery(outcome.code);
  BULKHEAD_TRY(outcome);
  if (from_disk) archive_.announce_resume();
  adopt(std::move(fresh), from_disk);
  version = current_.version;
  owes_disk_ = options_.uses_disk() && !from_disk && archive_.has_missed_a_save();
  has_lost_commit_ = false;
  scheduled_for_ = {};
  keep_current_ready();
  BULKHEAD_TRY(restoration.misfit());
  if (!(flags & buffers_fit)) {
    return fail(MPI_ERR_TRUNCATE, "another rank's buffer has another size than in the checkpoint");
  }
  if (!(flags & files_fit)) {
    return fail(MPI_ERR_IO, "another rank's output file is shorter than at the checkpoint");
  }
  // No rank may append to a file before it has been cut.
  if (restoration.any_has_files()) {
    BULKHEAD_TRY(membership_.together([&] { return restoration.cut_files(); }));
  }
  Status filled;
  try {
    filled = restoration.fill(current_.find(membership_.own_first_rank()));
  } catch (const std::bad_alloc&) {
    filled = fail(MPI_ERR_NO_MEM, "there is not enough memory to read the checkpoint");
  }
  // Nobody must wait for this rank, nor commit what it has now.
  is_half_restored_ = !filled.ok();
  if (is_half_restored_) membership_.inner().revoke();
  has_unfilled_buffers_ = is_half_restored_;
  if (filled.ok()) journal_version("restored", start, from_disk);
  return filled;
}

Status Store::check_restored() const {
  if (!has_unfilled_buffers_) return {};
  return fail(MPI_ERR_OTHER, "the program went on although MPIX_Recovery_restore had failed");
}

Status Store::saved_bytes(int id, Count& bytes) {
  BULKHEAD_TRY(check_spread());
  state_.measured.insert(id);
  const Piece* own = current_.find(membership_.own_first_rank());
  Result<PieceIndex> index = own ? own->index() : PieceIndex{};
  const SavedBuffer* saved = index->find(id);
  bytes = saved ? saved->length : 0;
  return index.status();
}

Status Store::read(FirstRank first_rank, int id, Data into, Count& bytes) {
  BULKHEAD_TRY(check_spread());
  has_unfilled_buffers_ = false;
  Communicator& comm = membership_.inner();
  const FirstRank first_ranks = std::max(membership_.first_size(), current_.piece_count());
  const bool exists = first_rank >= 0 && first_rank < first_ranks;
  Status outcome;
  if (!exists && first_rank != MPI_PROC_NULL) {
    outcome =
        fail(MPI_ERR_RANK, "first_rank is %d, but there were %d ranks", first_rank, first_ranks);
  }
  BULKHEAD_TRY(membership_.together([&]() -> Status {
    struct Wanted {
      FirstRank first_rank;
      int id;
    };
    const Wanted own{exists ? first_rank : MPI_PROC_NULL, id};
    std::vector<Wanted> requests(comm.size());
    BULKHEAD_TRY(allgather(comm, &own, requests.data(), sizeof own));

    Exchange exchange(comm);
    std::deque<Piece> scratch;
    for (int rank = 0; rank < comm.size(); ++rank) {
      const Wanted wanted = requests[rank];
      if (wanted.first_rank == MPI_PROC_NULL || homes_.home_of(wanted.first_rank) != comm.rank()) {
        continue;
      }
      const Piece* piece = current_.find(wanted.first_rank);
      Result<PieceIndex> index = piece ? piece->index() : PieceIndex{};
      BULKHEAD_TRY(index.status());
      const SavedBuffer* saved = index->find(wanted.id);
      Result<std::span<const std::byte>> contents =
          saved ? piece->view(*saved, scratch.emplace_back()) : std::span<const std::byte>();
      BULKHEAD_TRY(contents.status());
      exchange.send(data_of(*contents), rank, 0);
    }
    const Receive& answer =
        exchange.receive(into, exists ? homes_.home_of(first_rank) : MPI_PROC_NULL, 0);
    BULKHEAD_TRY(exchange.run());
    bytes = answer.completion.bytes;
    if (answer.completion.error == MPI_ERR_TRUNCATE) {
      outcome = fail(MPI_ERR_TRUNCATE, "rank %d's buffer %d has more than %" PRId64 " bytes",
                     first_rank, id, into.bytes);
    }
    return {};
  }));
  return outcome;
}

}  // namespace bulkhead::kit
