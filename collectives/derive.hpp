// New communicators from old ones. Each call is collective over `parent`, but need not wait for
// anyone: the result must not be used until `agree_on_constructor` has said that all members have
// theirs. None throws: a rank that runs short revokes the parent.
#pragma once

#include <optional>
#include <span>

#include "collectives/plan.hpp"

namespace bulkhead {

// Members may give different groups, if those are disjoint. The result is null for a caller that
// is not in `local`, which may be null too.
Result<Ref<Communicator>> derive_communicator(Communicator& parent, Group* local,
                                              Group* remote = nullptr);

inline Result<Ref<Communicator>> duplicate_communicator(Communicator& parent) {
  return derive_communicator(parent, &parent.group(), parent.remote_group());
}

// As MPI_Comm_split.
Result<Ref<Communicator>> split_communicator(Communicator& parent, int color, int key);

// The two halves of a split. Both arrays have an entry for each member: first the local group's,
// then the remote group's. Those with a key form the caller's new communicator.
Status exchange_records(Communicator& parent, const void* own, void* all, Count bytes_each);
Result<Ref<Communicator>> derive_by_keys(Communicator& parent,
                                         std::span<const std::optional<int>> keys);

// Gives a duplicate at once, which may be used when the plan has completed. May throw.
Status plan_duplicate(Plan& plan, Ref<Communicator>& duplicate);

// Gives `made` the parent's error handler and lineage, and if it has all the parent's members, the
// reach of an abort.
void inherit_from(const Communicator& parent, Communicator& made);

// Orders the two groups of an intercommunicator, in a way on which both agree.
inline bool comes_first(const Group& local, const Group& remote) {
  return local.peer(0).name < remote.peer(0).name;
}

}  // namespace bulkhead
