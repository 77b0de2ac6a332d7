#include "recovery/recruiting.hpp"

#include "collectives/collectives.hpp"
#include "core/base/memory.hpp"
#include "ft/ft.hpp"

namespace bulkhead::kit {
namespace {

// A recruit that finalizes without having called MPIX_Recovery_begin votes against.
bool all_have_come(Communicator& both_sides) {
  AgreeRequest roll_call;
  roll_call.open(both_sides, AgreementSeries::program);
  roll_call.contribute(1);
  roll_call.wait();
  static_cast<void>(roll_call.query());  // Deaths are for the shrink to deal with.
  return roll_call.flag_of_all() != 0;
}

// It needs no message, so it cannot fail at some members only.
Ref<Communicator> unite(Communicator& sides, bool is_recruit) {
  const ReserveScope reserve;
  const auto veterans = (is_recruit ? sides.partners() : sides.group()).members();
  const auto recruits = (is_recruit ? sides.group() : sides.partners()).members();
  std::vector<Peer*> members(veterans.begin(), veterans.end());
  members.insert(members.end(), recruits.begin(), recruits.end());
  const std::optional<ContextRange> range = sides.spare_contexts.cut();
  BULKHEAD_INVARIANT(range.has_value());
  return Communicator::create(Group::of(std::move(members)), nullptr,
                              range.value_or(ContextRange{}));
}

Status brief(Communicator& united, std::vector<Count>& briefing) try {
  Count words = std::ssize(briefing);
  BULKHEAD_TRY(bcast(united, Data::raw(&words, sizeof words), 0));
  briefing.resize(words);
  return bcast(united, Data::raw(briefing.data(), words * Count{sizeof(Count)}), 0);
} catch (const std::bad_alloc&) {
  return {MPI_ERR_NO_MEM};
}

}  // namespace

Ref<Communicator> enlist(Communicator& both_sides, bool is_recruit, std::vector<Count>& briefing) {
  if (!all_have_come(both_sides)) return nullptr;
  const Ref<Communicator> survivors = shrink(both_sides);
  if (!survivors) return nullptr;
  Ref<Communicator> united = unite(*survivors, is_recruit);
  const Status briefed = brief(*united, briefing);
  if (!briefed.ok()) united->revoke();
  if (!agree_on_success(*united, briefed).ok()) return nullptr;
  return united;
}

}  // namespace bulkhead::kit
