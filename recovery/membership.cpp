#include "recovery/membership.hpp"

#include <atomic>
#include <cstdio>

#include "core/base/memory.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/report/journal.hpp"
#include "core/report/report_format.hpp"
#include "mpi/process/spawn.hpp"
#include "recovery/globals.hpp"
#include "recovery/replacements.hpp"

namespace bulkhead::kit {
namespace {

// A spawn that fails for no death among its parents is tried this often.
constexpr int most_refusals = 3;
constexpr Count vacant_rank = -1, abandoned_rank = -2;

// What the pool's agreements decide, by AND. A member that just leaves contributes 0.
enum Intent : int { regroups = 1, has_finished = 2 };
// The options travel in the same word. A spare that does not know them contributes only ones.
constexpr int options_unknown = 4, option_shrinks = 8, option_ignores_late_deaths = 16;
constexpr int spawns_shift = 5;

// Deaths in the pool are for the next shrink to deal with, and to tell the program of.
int common_intent(Communicator& pool, int own) {
  PhaseTimer timer;
  AgreeRequest request;
  request.open(pool, AgreementSeries::program);
  request.contribute(own);
  request.wait();
  if (pool.failed_count() > 0) timer.record("agree");
  return request.flag();
}

// A spare votes when it starts to wait, so its vote may be counted long after its death. If all
// have finished, a second round makes every such death known.
void confirm_if_finished(Communicator& pool, int intent) {
  if (intent & has_finished) common_intent(pool, has_finished);
}

// Needs no message: a new pool has thousands of spare blocks of context ids, and only two are
// taken.
Ref<Communicator> subset_of(Communicator& pool, Ref<Group> members) {
  const std::optional<ContextRange> range = pool.spare_contexts.cut();
  BULKHEAD_INVARIANT(range.has_value());
  return Communicator::create(std::move(members), nullptr, range.value_or(ContextRange{}));
}

}  // namespace

void report_recovery(int code) {
  static std::atomic<int> reported{MPI_SUCCESS};
  if (reported.exchange(code) == code) return;
  send_report({.kind = ReportKind::recovery_failed, .value = code});
}

void Membership::follow(const Options& options) {
  if (std::exchange(knows_options_, true)) return;
  spawns_left_ = options.spawn_limit;
  shrinks_ = options.shrinks;
  ignores_late_deaths_ = options.ignores_late_deaths;
}

Status Membership::assemble(Communicator& all, int spares, const Options& options) {
  follow(options);
  const Status status = enrol(all, spares);
  return is_replacement_ ? wait_as_spare(status) : status;
}

Status Membership::hold_back(Communicator& all, int spares) {
  is_world = true;
  const Status status = enrol(all, spares);
  if (inner_) is_replacement_ = false;  // It starts the program together with the others.
  return is_replacement_ ? wait_as_spare(status) : status;
}

Status Membership::enrol(Communicator& all, int spares) {
  {
    const ReserveScope reserve;
    const std::span<Peer* const> members = all.group().members();
    processes_.assign(members.begin(), members.end() - spares);
    spares_.assign(members.end() - spares, members.end());
    vacant_.resize(processes_.size());
    predecessors_.resize(processes_.size());
  }
  is_replacement_ = all.rank() >= first_size();
  pool_ = shrink(all);
  ended_ = false;
  observe();
  return fill_vacancies();
}

Status Membership::join(Communicator& parents_comm, const Options& options) {
  follow(options);
  is_replacement_ = true;
  std::vector<Count> rank_table;
  const Ref<Communicator> merged = admit_replacements(parents_comm, true, rank_table);
  if (!merged) return {};
  read_rank_table(rank_table, parents_comm.partners());
  pool_ = shrink(*merged);
  {
    const ReserveScope reserve;
    const auto children = parents_comm.group().members();
    spares_.insert(spares_.end(), children.begin(), children.end());
  }
  ended_ = false;
  observe();
  return wait_as_spare(fill_vacancies());
}

// A repair that fails is for the active ranks to report, if any is left.
Status Membership::wait_as_spare(Status filled) {
  PhaseTimer timer;
  const bool waits = !ended_ && !inner_;
  if (waits) journal("spare");
  while (!ended_ && !inner_) filled = regroup();
  if (waits) timer.record("standby");
  if (finished_) excuse_deaths();
  const bool is_alone =
      std::none_of(processes_.begin(), processes_.end(), [](Peer* peer) { return peer; });
  return is_alone ? filled : Status{};
}

Ref<Communicator> Membership::make_communicator() {
  const ReserveScope reserve;
  Ref<Communicator> comm = subset_of(*pool_, retain(inner_->group()));
  // Otherwise the spares would take over from a deliberate abort.
  comm->aborted_with = retain(pool_->group());
  return comm;
}

Status Membership::conclude(Status own, int& flags) {
  if (!own.ok()) inner_->revoke();
  flags = own.ok() ? flags | 1 : 0;
  const Status agreed = agree(*inner_, flags, Deaths::are_only_shown);
  if (agreed.ok() && flags & 1) return {};
  broken_ = true;
  inner_->revoke();
  if (!own.ok() && own.code != MPIX_ERR_REVOKED) return own;
  return agreed.ok() ? inner_->explain(MPIX_ERR_REVOKED) : agreed;
}

Status Membership::announce(Status status) const {
  if (status.ok() || pool_->rank() != 0) return status;
  char cause[256];
  std::snprintf(cause, sizeof cause, "%s", take_cause(status.code));
  speak("%s", cause);
  return fail(status.code, "%s", cause);
}

Status Membership::repair() {
  if (ended_) return fail(MPI_ERR_OTHER, "an earlier repair has failed");
  int flags = 0;
  if (!broken_) static_cast<void>(conclude({MPIX_ERR_REVOKED}, flags));
  return regroup();
}

Status Membership::lack_of_spares() const {
  return fail(MPIX_ERR_NO_SPARES, "too few spare ranks: %zu needed, %zu left",
              spares_.size() + shortfall(), spares_.size());
}

// False if there were none.
bool Membership::leave_out_the_dead() {
  const Ref<Communicator> before = std::exchange(inner_, shrink(*inner_));
  for (const FirstRank first_rank : first_ranks_) {
    current_ranks_[first_rank] =
        inner_->group().rank_of(*before->group().members()[rank_of(first_rank)]);
  }
  broken_ = false;
  return std::erase_if(first_ranks_, [&](FirstRank first_rank) {
           return rank_of(first_rank) == MPI_UNDEFINED;
         }) > 0;
}

int Membership::agree_on_intent(int own) {
  const int options = (shrinks_ ? option_shrinks : 0) |
                      (ignores_late_deaths_ ? option_ignores_late_deaths : 0) |
                      spawns_left_ << spawns_shift;
  const int intent =
      common_intent(*pool_, own | (knows_options_ ? options : ~(regroups | has_finished)));
  if ((intent & (regroups | has_finished)) && !(intent & options_unknown)) {
    knows_options_ = true;
    shrinks_ = (intent & option_shrinks) != 0;
    ignores_late_deaths_ = (intent & option_ignores_late_deaths) != 0;
    spawns_left_ = intent >> spawns_shift;
  }
  return intent;
}

void Membership::agree_on_end() {
  confirm_if_finished(*pool_, agree_on_intent(has_finished));
  ended_ = finished_ = true;
  excuse_deaths();
}

// The death of a spare that was never needed must not spoil the job's exit status.
void Membership::excuse_deaths() const {
  for (Peer* spare : spares_) mark_dealt_with(*spare);
  if (ignores_late_deaths_) globals.late_deaths.ignore(pool_->group());
}

void Membership::on_finalize() {
  if (std::exchange(ended_, true)) return;
  if (inner_ && !broken_) {
    inner_->revoke();
    refuse_without_waiting(*inner_);
  }
  refuse_without_waiting(*pool_);
}

Status Membership::regroup() {
  // A spare learns here whether the active ranks have finished.
  const int intent = agree_on_intent(inner_ ? regroups : regroups | has_finished);
  if (!(intent & regroups)) {
    confirm_if_finished(*pool_, intent);
    ended_ = true;
    finished_ = (intent & has_finished) != 0;
    return fail(MPI_ERR_OTHER, "another rank has left without MPIX_Recovery_end");
  }
  pool_ = shrink(*pool_);
  return fill_vacancies();
}

void Membership::note_vacancies() {
  const auto is_dead = [&](const Peer* peer) {
    return peer && pool_->group().rank_of(*peer) == MPI_UNDEFINED;
  };
  std::erase_if(spares_, is_dead);
  for (FirstRank first_rank = 0; first_rank < first_size(); ++first_rank) {
    if (!is_dead(processes_[first_rank])) continue;
    predecessors_[first_rank] = std::exchange(processes_[first_rank], nullptr)->name;
    vacant_[first_rank] = true;
  }
}

// Both rank 0 and the replacement write the entry, since either may die or not know who had died.
void Membership::journal_replacement(FirstRank first_rank) const {
  const std::optional<ProcessName>& dead = predecessors_[first_rank];
  if (!dead || (pool_->rank() != 0 && processes_[first_rank] != &self())) return;
  const ProcessName successor = processes_[first_rank]->name;
  journal("replaced", {dead->job, dead->rank, successor.job, successor.rank, first_rank});
}

int Membership::shortfall() const {
  return static_cast<int>(std::count(vacant_.begin(), vacant_.end(), true) - std::ssize(spares_));
}

// Spawned processes become spares. They enter this loop afresh after a round that succeeds, so such
// a round must leave no state but what the rank table holds.
void Membership::spawn_spares() {
  note_vacancies();
  for (int refusals = 0; shortfall() > 0 && spawns_left_ > 0 && refusals < most_refusals;) {
    const int wanted = std::min(shortfall(), spawns_left_);
    spawns_left_ -= wanted;
    PhaseTimer timer;
    Result<Ref<Communicator>> both_sides = spawn_replacements(*pool_, wanted);
    Ref<Communicator> merged;
    if (both_sides) {
      std::vector<Count> rank_table = write_rank_table();
      merged = admit_replacements(**both_sides, false, rank_table);
    }
    if (merged) {
      const ReserveScope reserve;
      const auto children = (*both_sides)->partners().members();
      spares_.insert(spares_.end(), children.begin(), children.end());
      refusals = 0;
    }
    const int size_before = pool_->size();
    pool_ = shrink(merged ? *merged : *pool_);
    // The spawn's own error may differ between members, and they must count alike.
    if (!merged && pool_->size() == size_before && ++refusals == most_refusals &&
        pool_->rank() == 0) {
      speak("cannot spawn replacements: %s", both_sides ? "they do not reach MPIX_Recovery_begin"
                                                        : take_cause(both_sides.status().code));
    }
    timer.record("spawn");
    note_vacancies();
  }
}

// What a spawned process needs to know: the spawns that are left, the policy, `is_world`, and then
// for each first rank the pool's rank of the process that has it.
std::vector<Count> Membership::write_rank_table() const {
  const ReserveScope reserve;
  std::vector<Count> rank_table{spawns_left_, shrinks_, is_world};
  for (FirstRank first_rank = 0; first_rank < first_size(); ++first_rank) {
    const Count empty = vacant_[first_rank] ? vacant_rank : abandoned_rank;
    rank_table.push_back(processes_[first_rank] ? pool_->group().rank_of(*processes_[first_rank])
                                                : empty);
  }
  return rank_table;
}

void Membership::read_rank_table(const std::vector<Count>& rank_table, const Group& parents) {
  const ReserveScope reserve;
  spawns_left_ = static_cast<int>(rank_table[0]);
  shrinks_ = rank_table[1] != 0;
  is_world = rank_table[2] != 0;
  spares_.assign(parents.members().begin(), parents.members().end());
  for (const Count rank : std::span(rank_table).subspan(3)) {
    processes_.push_back(rank < 0 ? nullptr : std::exchange(spares_[rank], nullptr));
    vacant_.push_back(rank == vacant_rank);
  }
  std::erase(spares_, nullptr);
  predecessors_.resize(processes_.size());
}

Status Membership::fill_vacancies() {
  spawn_spares();
  const ReserveScope reserve;
  if (shortfall() > 0 && !shrinks_) {
    ended_ = true;
    report_recovery(MPIX_ERR_NO_SPARES);
    return announce(lack_of_spares());
  }

  std::vector<Peer*> members;
  first_ranks_.clear();
  current_ranks_.assign(processes_.size(), MPI_UNDEFINED);
  for (FirstRank first_rank = 0; first_rank < first_size(); ++first_rank) {
    Peer*& process = processes_[first_rank];
    if (vacant_[first_rank]) {
      vacant_[first_rank] = false;
      process = spares_.empty() ? nullptr : spares_.back();
      if (!process) continue;
      spares_.pop_back();
      journal_replacement(first_rank);
    }
    if (!process) continue;
    current_ranks_[first_rank] = static_cast<int>(members.size());
    first_ranks_.push_back(first_rank);
    members.push_back(process);
  }
  Ref<Group> group = Group::of(std::move(members));
  if (group->own_rank() != MPI_UNDEFINED) inner_ = subset_of(*pool_, std::move(group));
  broken_ = false;
  report_recovery(MPI_SUCCESS);
  send_report({.kind = ReportKind::kit_role, .value = inner_ ? 0 : 1});
  return {};
}

}  // namespace bulkhead::kit
