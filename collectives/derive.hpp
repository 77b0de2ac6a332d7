// New communicators from old ones. Each call is collective over `parent`. The result has the
// parent's error handler and nothing else of it. None throws: a rank that runs short revokes the
// parent and what was being made.
#pragma once

#include "core/engine/communicator.hpp"

namespace bulkhead {

// Members may give different groups, if those are disjoint. The result is null for a caller that
// is not in `local`, which may be null too. It seldom communicates, so it does not synchronise.
Result<Ref<Communicator>> derive_communicator(Communicator& parent, Group* local,
                                              Group* remote = nullptr);

inline Result<Ref<Communicator>> duplicate_communicator(Communicator& parent) {
  return derive_communicator(parent, &parent.group(), parent.remote_group());
}

// As MPI_Comm_split.
Result<Ref<Communicator>> split_communicator(Communicator& parent, int color, int key);

}  // namespace bulkhead
