// A peer on another machine cannot prod our service thread. So for a while after a large transfer
// has begun, that thread looks often whether the program has left the library to compute.
#pragma once

#include "core/datatype/datatype.hpp"
#include "core/engine/peer.hpp"

namespace bulkhead {

// While the job uses a network.
void start_lookout();
void stop_lookout();

void alert_lookout(const Peer* peer);

// `peer` is null for a receive from any source.
inline void expect_overlap(Count bytes, const Peer* peer) {
  if (bytes > Count{32} * 1024) [[unlikely]]
    alert_lookout(peer);
}

}  // namespace bulkhead
