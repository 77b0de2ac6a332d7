#include "recovery/store.hpp"

#include <atomic>
#include <cinttypes>
#include <csignal>
#include <unordered_map>

#include "collectives/collectives.hpp"
#include "core/base/memory.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/engine/wait.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"
#include "core/report/journal.hpp"
#include "core/staging/host_copy.hpp"
#include "recovery/globals.hpp"
#include "recovery/placement.hpp"

namespace bulkhead::kit {
namespace {

// The handler stays: a signal that comes while the job is ending should not kill it.
void catch_disk_signal(int number) {
  struct sigaction action {};
  action.sa_handler = [](int) { globals.disk_signals.fetch_add(1, std::memory_order_relaxed); };
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

// Messages that are planned first and then run together, so that none is in flight at a throw.
class Exchange {
 public:
  explicit Exchange(Communicator& comm) : comm_(comm) {}

  void send(Data data, int to, int tag) { sends_.push_back({make<Send>(), data, to, tag}); }
  const Receive& receive(Data data, int from, int tag) {
    return *receives_.emplace_back(Planned<Receive>{make<Receive>(), data, from, tag}).transfer;
  }

  // A receive that is cut short is the caller's to report.
  Status run() {
    for (auto& each : receives_) each.transfer->post(each.data, {comm_, each.rank, each.tag});
    for (auto& each : sends_) each.transfer->post(each.data, {comm_, each.rank, each.tag});
    for (auto& each : receives_) finish(*each.transfer);
    for (auto& each : sends_) finish(*each.transfer);
    return status_;
  }

 private:
  template <class Kind>
  struct Planned {
    Ref<Kind> transfer;
    Data data;
    int rank;
    int tag;
  };

  void finish(Transfer& transfer) {
    wait_until([&] { return !transfer.in_flight(); }, {transfer.awaited(), &comm_});
    const int code = transfer.completion.error;
    if (code == MPI_SUCCESS || code == MPI_ERR_TRUNCATE || !status_.ok()) return;
    status_ = transfer.query();
    comm_.revoke();
  }

  Communicator& comm_;
  std::vector<Planned<Send>> sends_;
  std::vector<Planned<Receive>> receives_;
  Status status_;
};

// Times a commit or a restore for the report. Only rank 0 records it.
class VersionTimer {
 public:
  explicit VersionTimer(const Membership& membership)
      : start_(journal_is_open && membership.inner().rank() == 0 ? monotonic_now() : 0) {}

  void record(const char* kind, Count version, bool uses_disk) const {
    if (start_ != 0) journal(kind, {monotonic_now() - start_, version, uses_disk});
  }

 private:
  Nanoseconds start_;
};

Status other_size(int id, Count saved, Count room) {
  return fail(
      MPI_ERR_TRUNCATE,
      "buffer %d has %" PRId64 " bytes in the checkpoint, but %" PRId64 " here.%s", id, saved, room,
      saved < room ? " If that is meant, call MPIX_Recovery_get_count and restore again" : "");
}

}  // namespace

// What all members together hold of one checkpoint. Its words are combined by maximum.
class Store::Inventory {
 public:
  Inventory(const Store& store, const Checkpoint& own)
      : store_(store), own_(own), stride_(first_holder + store.holders_[0].size()) {}

  Status take() {
    const int rank = store_.membership_.inner().rank();
    words_.assign(first_entry + first_ranks() * stride_, 0);
    words_[version_word] = own_.version;
    words_[disk_word] = own_.is_on_disk;
    words_[history_word] = store_.knows_history_ || !store_.membership_.is_replacement();
    for (FirstRank first_rank = 0; first_rank < first_ranks() && own_.version > 0; ++first_rank) {
      word(first_rank, size_word) = own_.sizes[first_rank];
      if (!own_.pieces.contains(first_rank)) continue;
      word(first_rank, source_word) = rank + 1;
      const std::vector<int>& holders = holders_of(first_rank);
      for (std::size_t index = 0; index < holders.size(); ++index) {
        word(first_rank, first_holder + index) = holders[index] == rank;
      }
    }
    return allreduce(store_.membership_.inner(), words_.data(), std::ssize(words_), MPI_MAX);
  }

  Count version() const { return words_[version_word]; }

  Status check_whole() {
    if (!words_[history_word]) {
      return fail(MPIX_ERR_DATA_LOST, "every rank that held a checkpoint has died");
    }
    for (FirstRank first_rank = 0; first_rank < first_ranks(); ++first_rank) {
      if (word(first_rank, size_word) == 0 || word(first_rank, source_word) != 0) continue;
      return fail(MPIX_ERR_DATA_LOST,
                  "every copy of rank %d's part of checkpoint %" PRId64 " is lost", first_rank,
                  version());
    }
    return {};
  }

  // Fills in all but the pieces.
  void describe(Checkpoint& checkpoint) {
    checkpoint.sizes.resize(first_ranks());
    for (FirstRank first_rank = 0; first_rank < first_ranks(); ++first_rank)
      checkpoint.sizes[first_rank] = word(first_rank, size_word);
    checkpoint.version = version();
    checkpoint.is_on_disk = words_[disk_word] != 0;
  }

  // One holder of each piece is its source.
  std::vector<FirstRank> first_ranks_with_source(int rank) {
    std::vector<FirstRank> found;
    for (FirstRank first_rank = 0; first_rank < first_ranks(); ++first_rank) {
      if (word(first_rank, source_word) == rank + 1) found.push_back(first_rank);
    }
    return found;
  }

  // Brings each piece to all who should keep it. Those that arrive go to `fresh`.
  Status spread(Checkpoint& fresh) {
    Communicator& comm = store_.membership_.inner();
    Exchange exchange(comm);
    describe(fresh);
    for (FirstRank first_rank = 0; first_rank < first_ranks(); ++first_rank) {
      const int source = static_cast<int>(word(first_rank, source_word) - 1);
      const std::vector<int>& holders = holders_of(first_rank);
      for (std::size_t index = 0; index < holders.size() && source >= 0; ++index) {
        if (word(first_rank, first_holder + index)) continue;
        if (source == comm.rank())
          exchange.send(own_.pieces.at(first_rank).data(), holders[index], first_rank);
        if (holders[index] != comm.rank()) continue;
        fresh.pieces[first_rank].resize(fresh.sizes[first_rank]);
        exchange.receive(fresh.pieces[first_rank].data(), source, first_rank);
      }
    }
    return exchange.run();
  }

 private:
  static constexpr std::size_t version_word = 0, history_word = 1, disk_word = 2, first_entry = 3;
  static constexpr std::size_t size_word = 0, source_word = 1, first_holder = 2;

  FirstRank first_ranks() const { return store_.membership_.first_size(); }
  Count& word(FirstRank first_rank, std::size_t which) {
    return words_[first_entry + first_rank * stride_ + which];
  }
  const std::vector<int>& holders_of(FirstRank first_rank) const {
    return store_.holders_[store_.home_of(first_rank)];
  }

  const Store& store_;
  const Checkpoint& own_;
  std::size_t stride_;
  std::vector<Count> words_;
};

Store::Store(Membership& membership, const Options& options)
    : membership_(membership), options_(options), archive_(membership, options) {
  if (options_.disk_signal != 0) catch_disk_signal(options_.disk_signal);
  if (!options_.directory.empty())
    catch_save_signal();  // Last: if both are one signal, this handler serves for both.
  signals_served_ = signals();
}

Status Store::open(Communicator& all) {
  return options_.directory.empty() ? Status{} : archive_.open(all);
}

void Store::protect(int id, ProtectedBuffer buffer) {
  if (buffer.data.bytes == 0) {
    buffers_.erase(id);
  } else {
    buffers_[id] = std::move(buffer);
  }
}

void Store::follow_repair() {
  const Communicator& comm = membership_.inner();
  if (!holders_.empty() && holders_for_ == comm.context()) return;
  std::vector<int> machines;
  machines.reserve(comm.size());
  // Ranks that cannot share memory are nodes of their own, but are lost with their host.
  std::unordered_map<std::string_view, int> hosts;
  for (const Peer* peer : comm.group().members()) {
    machines.push_back(hosts.try_emplace(host_name(peer->node), peer->node).first->second);
  }
  holders_ = choose_holders(machines, options_.copies);
  holders_for_ = comm.context();
}

int Store::home_of(FirstRank first_rank) const {
  const int rank = membership_.rank_of(first_rank);
  return rank == MPI_UNDEFINED ? first_rank % membership_.inner().size() : rank;
}

std::vector<FirstRank> Store::first_ranks_at_home() const {
  std::vector<FirstRank> first_ranks;
  for (FirstRank first_rank = 0; first_rank < membership_.first_size(); ++first_rank) {
    if (home_of(first_rank) == membership_.inner().rank()) first_ranks.push_back(first_rank);
  }
  return first_ranks;
}

void Store::keep_current_ready() {
  if (!archive_.takes_requests()) return;
  const ReserveScope reserve;
  archive_.keep_ready(current_, first_ranks_at_home());
}

// A member that is ending gives a size of 0, which no piece has.
Status Store::share_sizes(Count own_size, std::vector<Count>& sizes, Count& version) {
  sizes.assign(membership_.first_size() + 2, 0);
  sizes[membership_.own_first_rank()] = own_size;
  // A replacement that has not restored does not know the version.
  sizes[membership_.first_size()] = own_size > 0 ? current_.version + 1 : 0;
  sizes.back() = own_size == 0;
  BULKHEAD_TRY(allreduce(membership_.inner(), sizes.data(), std::ssize(sizes), MPI_MAX));
  version = sizes[membership_.first_size()];
  const bool some_end = sizes.back() != 0;
  sizes.resize(membership_.first_size());
  if (!some_end || version == 0) return {};
  return membership_.announce(
      fail(MPI_ERR_OTHER, "some ranks called MPIX_Recovery_commit, and others MPIX_Recovery_end"));
}

Status Store::build_next() {
  follow_repair();
  Communicator& comm = membership_.inner();
  const auto is_kept_here = [&](int rank) {
    return rank != MPI_UNDEFINED &&
           std::count(holders_[rank].begin(), holders_[rank].end(), comm.rank()) > 0;
  };
  std::erase_if(next_.pieces,
                [&](const auto& old) { return !is_kept_here(membership_.rank_of(old.first)); });
  Piece& own = next_.pieces[membership_.own_first_rank()];
  BULKHEAD_TRY(own.pack(buffers_));

  BULKHEAD_TRY(share_sizes(own.size(), next_.sizes, next_.version));
  if (!options_.directory.empty()) BULKHEAD_TRY(archive_.follow_repair());

  Exchange exchange(comm);
  for (const int holder : holders_[comm.rank()]) {
    if (holder != comm.rank()) exchange.send(own.data(), holder, membership_.own_first_rank());
  }
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (rank == comm.rank() || !is_kept_here(rank)) continue;
    const FirstRank first_rank = membership_.first_rank_of(rank);
    next_.pieces[first_rank].resize(next_.sizes[first_rank]);
    exchange.receive(next_.pieces[first_rank].data(), rank, first_rank);
  }
  return exchange.run();
}

Status Store::confirm_end() {
  std::vector<Count> sizes;
  Count version = 0;
  return share_sizes(0, sizes, version);
}

std::uint32_t Store::signals() const {
  return (options_.disk_signal != 0 ? globals.disk_signals.load(std::memory_order_relaxed) : 0) +
         (options_.directory.empty() ? 0 : save_requests());
}

bool Store::is_signaled() const { return signals() != signals_served_; }

Status Store::commit() {
  constexpr int disk_can_wait = 2;
  const VersionTimer timer(membership_);
  const std::uint32_t signals_before = signals();
  int flags = owes_disk_ || is_signaled() ? 0 : disk_can_wait;
  BULKHEAD_TRY(membership_.together([&] { return build_next(); }, flags));
  archive_.withdraw();
  report_recovery(MPI_SUCCESS);
  std::swap(current_, next_);
  spread_for_ = membership_.inner().context();
  knows_history_ = true;

  owes_disk_ = !options_.directory.empty() &&
               (!(flags & disk_can_wait) || current_.version % options_.disk_interval == 0);
  Status agreed;
  Status outcome;
  const FirstRank first_ranks[] = {membership_.own_first_rank()};
  if (owes_disk_)
    agreed = membership_.together([&] { return archive_.save(current_, first_ranks, outcome); });
  current_.is_on_disk = owes_disk_ && agreed.ok() && outcome.ok();
  timer.record("commit", current_.version, current_.is_on_disk);
  BULKHEAD_TRY(agreed);
  if (std::exchange(owes_disk_, false)) signals_served_ = signals_before;
  keep_current_ready();
  return outcome;
}

void Store::save_before_giving_up() {
  if (options_.directory.empty()) return;
  archive_.withdraw();
  membership_.among_survivors([&]() -> Status {
    follow_repair();
    Inventory inventory(*this, current_);
    BULKHEAD_TRY(inventory.take());
    if (inventory.version() == 0 || !inventory.check_whole().ok()) return {};
    inventory.describe(current_);
    if (current_.is_on_disk) return {};
    const int rank = membership_.inner().rank();
    Status outcome;
    BULKHEAD_TRY(archive_.save(current_, inventory.first_ranks_with_source(rank), outcome));
    if (outcome.ok() && rank == 0) {
      speak("version %" PRId64 " is saved in %s for the next job", current_.version,
            options_.directory.c_str());
    }
    return {};
  });
}

// What it adds to the current checkpoint, or with `from_disk` replaces it with, is in `fresh`.
Status Store::gather_latest(Checkpoint& fresh, bool& from_disk, Status& outcome) {
  follow_repair();
  if (!options_.directory.empty()) BULKHEAD_TRY(archive_.follow_repair());
  Inventory in_memory(*this, current_);
  BULKHEAD_TRY(in_memory.take());
  outcome = membership_.announce(in_memory.check_whole());
  if (outcome.ok() && in_memory.version() > 0) return in_memory.spread(fresh);
  if (options_.directory.empty()) return {};

  BULKHEAD_TRY(archive_.load(first_ranks_at_home(), fresh, outcome));
  if (fresh.version == 0) return {};
  outcome = {};
  from_disk = true;
  Inventory on_disk(*this, fresh);
  BULKHEAD_TRY(on_disk.take());
  return on_disk.spread(fresh);
}

Status Store::restore(Count& version) {
  constexpr int buffers_fit = 2;
  const VersionTimer timer(membership_);
  archive_.withdraw();
  Checkpoint fresh;
  bool from_disk = false;
  Status outcome;
  Status own_fit;
  int flags = buffers_fit;
  BULKHEAD_TRY(membership_.together(
      [&]() -> Status {
        BULKHEAD_TRY(gather_latest(fresh, from_disk, outcome));
        if (!outcome.ok()) return {};
        const bool is_fresh = from_disk || fresh.pieces.contains(membership_.own_first_rank());
        own_fit = check_buffers_fit(is_fresh ? fresh : current_);
        if (!own_fit.ok()) flags = 0;
        return {};
      },
      flags));
  if (outcome.code == MPIX_ERR_DATA_LOST) report_recovery(outcome.code);
  BULKHEAD_TRY(outcome);
  if (from_disk) archive_.announce_resume();
  if (!from_disk) fresh.pieces.merge(current_.pieces);
  current_ = std::move(fresh);
  spread_for_ = membership_.inner().context();
  knows_history_ = true;
  version = current_.version;
  keep_current_ready();
  BULKHEAD_TRY(own_fit);
  if (!(flags & buffers_fit)) {
    return fail(MPI_ERR_TRUNCATE, "another rank's buffer has another size than in the checkpoint");
  }
  if (const Status filled = fill_buffers(); !filled.ok()) {
    // A GPU has failed, after the agreement. Nobody must wait for this rank.
    membership_.inner().abandon_collective();
    return filled;
  }
  timer.record("restored", version, from_disk);
  return {};
}

Status Store::check_buffers_fit(const Checkpoint& checkpoint) const {
  for (const auto& [id, buffer] : buffers_) {
    const Count size = std::ssize(checkpoint.find(membership_.own_first_rank(), id));
    const bool leaves_a_rest = size > 0 && size < buffer.data.bytes && !measured_.contains(id);
    if (size > buffer.data.bytes || leaves_a_rest) return other_size(id, size, buffer.data.bytes);
  }
  return {};
}

Status Store::fill_buffers() const {
  for (const auto& [id, buffer] : buffers_) {
    const auto saved = current_.find(membership_.own_first_rank(), id);
    const Count size = std::ssize(saved);
    BULKHEAD_TRY(copy_any_memory(Data::raw(saved.data(), size), buffer.data, size));
  }
  return {};
}

Status Store::check_spread() const {
  if (spread_for_ == membership_.inner().context()) return {};
  return fail(MPI_ERR_OTHER, "MPIX_Recovery_restore or MPIX_Recovery_commit must come first");
}

Status Store::saved_bytes(int id, Count& bytes) {
  BULKHEAD_TRY(check_spread());
  measured_.insert(id);
  bytes = std::ssize(current_.find(membership_.own_first_rank(), id));
  return {};
}

Status Store::read(FirstRank first_rank, int id, Data into, Count& bytes) {
  BULKHEAD_TRY(check_spread());
  Communicator& comm = membership_.inner();
  const bool exists = first_rank >= 0 && first_rank < membership_.first_size();
  Status outcome;
  if (!exists && first_rank != MPI_PROC_NULL) {
    outcome = fail(MPI_ERR_RANK, "first_rank is %d, but there were %d ranks", first_rank,
                   membership_.first_size());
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
    for (int rank = 0; rank < comm.size(); ++rank) {
      const Wanted wanted = requests[rank];
      if (wanted.first_rank == MPI_PROC_NULL || home_of(wanted.first_rank) != comm.rank()) continue;
      const auto saved = current_.find(wanted.first_rank, wanted.id);
      exchange.send(Data::raw(saved.data(), std::ssize(saved)), rank, 0);
    }
    const Receive& answer = exchange.receive(into, exists ? home_of(first_rank) : MPI_PROC_NULL, 0);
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
