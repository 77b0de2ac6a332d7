#include "recovery/crew.hpp"

#include <cstdio>

#include "core/base/memory.hpp"
#include "core/launch/speak.hpp"

namespace bulkhead::kit {
namespace {

// Deaths in the pool are for the next shrink to deal with.
bool all_go_on(Communicator& pool, bool caller_goes_on) {
  int flag = caller_goes_on ? 1 : 0;
  static_cast<void>(agree(pool, flag));
  return flag != 0;
}

void refuse_without_waiting(Communicator& comm) {
  const ReserveScope reserve;
  const Ref<AgreeRequest> refusal = make<AgreeRequest>();
  refusal->open(comm, AgreementSeries::program);
  refusal->contribute(0);
}

// A new pool has thousands of blocks of ids, and two are cut.
Ref<Communicator> carve(Communicator& pool, Ref<Group> members) {
  const std::optional<ContextRange> range = pool.spare_contexts.cut();
  BULKHEAD_INVARIANT(range.has_value());
  return Communicator::create(std::move(members), nullptr, range.value_or(ContextRange{}));
}

}  // namespace

Status Crew::assemble(Communicator& all, int spares, bool shrinks) {
  {
    const ReserveScope reserve;
    const std::span<Peer* const> members = all.group().members();
    seats_.assign(members.begin(), members.end() - spares);
    spares_.assign(members.end() - spares, members.end());
  }
  shrinks_ = shrinks;
  is_replacement_ = all.rank() >= seat_count();
  pool_ = shrink(all);
  disbanded_ = false;
  settle_before_leaving(*this);
  Status status = fill_seats();
  while (status.ok() && !inner_) status = regroup();
  return is_replacement_ ? Status{} : status;
}

Ref<Communicator> Crew::make_communicator() {
  const ReserveScope reserve;
  return carve(*pool_, retain(inner_->group()));
}

Status Crew::conclude(Status own, int& flags) {
  if (!own.ok()) inner_->revoke();
  flags = own.ok() ? flags | 1 : 0;
  const Status agreed = agree(*inner_, flags);
  if (agreed.ok() && flags & 1) return {};
  broken_ = true;
  inner_->revoke();
  if (!own.ok() && own.code != MPIX_ERR_REVOKED) return own;
  return agreed.ok() ? inner_->explain(MPIX_ERR_REVOKED) : agreed;
}

Status Crew::announce(Status status) const {
  if (status.ok() || pool_->rank() != 0) return status;
  char cause[256];
  std::snprintf(cause, sizeof cause, "%s", take_cause(status.code));
  speak("%s", cause);
  return fail(status.code, "%s", cause);
}

Status Crew::repair() {
  if (disbanded_) return fail(MPIX_ERR_PROC_FAILED, "an earlier repair has failed");
  int flags = 0;
  if (!broken_) static_cast<void>(conclude({MPIX_ERR_REVOKED}, flags));
  return regroup();
}

Status Crew::end() {
  if (disbanded_) return {};
  BULKHEAD_TRY(together([] { return Status{}; }));
  all_go_on(*pool_, false);
  disbanded_ = true;
  return {};
}

void Crew::settle() {
  if (std::exchange(disbanded_, true)) return;
  if (inner_ && !broken_) {
    inner_->revoke();
    refuse_without_waiting(*inner_);
  }
  refuse_without_waiting(*pool_);
}

Status Crew::regroup() {
  if (!all_go_on(*pool_, true)) {
    disbanded_ = true;
    return fail(MPI_ERR_OTHER, "another rank has left without MPIX_Recovery_end");
  }
  pool_ = shrink(*pool_);
  return fill_seats();
}

Status Crew::fill_seats() {
  const ReserveScope reserve;
  const auto is_dead = [&](const Peer* peer) {
    return peer && pool_->group().rank_of(*peer) == MPI_UNDEFINED;
  };
  std::erase_if(spares_, is_dead);
  const auto vacancies =
      static_cast<std::size_t>(std::count_if(seats_.begin(), seats_.end(), is_dead));
  if (vacancies > spares_.size() && !shrinks_) {
    disbanded_ = true;
    return announce(fail(MPIX_ERR_PROC_FAILED, "too few spare ranks: %zu needed, %zu left",
                         vacancies, spares_.size()));
  }

  std::vector<Peer*> members;
  seat_of_rank_.clear();
  rank_of_seat_.assign(seats_.size(), MPI_UNDEFINED);
  for (Seat seat = 0; seat < seat_count(); ++seat) {
    Peer*& occupant = seats_[seat];
    if (is_dead(occupant)) {
      occupant = spares_.empty() ? nullptr : spares_.back();
      if (occupant) spares_.pop_back();
    }
    if (!occupant) continue;
    rank_of_seat_[seat] = static_cast<int>(members.size());
    seat_of_rank_.push_back(seat);
    members.push_back(occupant);
  }
  Ref<Group> group = Group::of(std::move(members));
  if (group->own_rank() != MPI_UNDEFINED) inner_ = carve(*pool_, std::move(group));
  broken_ = false;
  return {};
}

}  // namespace bulkhead::kit
