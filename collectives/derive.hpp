// New communicators from old ones. Each call is collective over `parent`. The result has the
// parent's error handler and nothing else of it. None throws: a rank that runs short revokes the
// parent and what was being made.
#pragma once

#include <optional>
#include <span>

#include "collectives/plan.hpp"

namespace bulkhead {

// Members may give different groups, if those are disjoint. The result is null for a caller that
// is not in `local`, which may be null too. It seldom communicates, so it does not synchronise.
// If a member revokes `parent` and does not call, only a result with all members is sure to hear.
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

// As `derive_communicator`, for groups that a rank may have failed to work out: it succeeds only
// once every member has made its communicator.
Result<Ref<Communicator>> derive_in_step(Communicator& parent, Group* local,
                                         Group* remote = nullptr);

// Gives a duplicate at once, which may be used when the plan has completed. May throw.
Status plan_duplicate(Plan& plan, Ref<Communicator>& duplicate);

// For a communicator that other members have made, or will, and this one gives up.
void revoke_unmade(Group& local, Group* remote, ContextRange range);
// Local. When memory is short it revokes the communicator for its other members.
Result<Ref<Communicator>> make_or_revoke(Group& local, Group* remote, ContextRange range);

// Both groups of an intercommunicator agree on which of them this names.
inline bool comes_first(const Group& local, const Group& remote) {
  return local.peer(0).name < remote.peer(0).name;
}

}  // namespace bulkhead
