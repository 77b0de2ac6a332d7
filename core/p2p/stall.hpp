// With no memory for an unexpected message, a link's data lane stalls. That ends by itself once the
// program receives the message or frees memory. If it waits for something behind the message
// instead, the wait must fail.
#pragma once

#include "core/p2p/transfer.hpp"

namespace bulkhead {

// How long a shortage of memory or descriptors may last before it fails those who wait.
inline constexpr Nanoseconds shortage_patience = 3 * second;

class MemoryStalls {
 public:
  // Notes that a frame of the data lane cannot be taken. Gives false, for `deliver`.
  [[gnu::cold, gnu::noinline]] bool refuse(PeerTraffic& traffic);
  void check(Nanoseconds now);
  // For a probe that found nothing: fails if its time is up. `source` is null for any source.
  Status check_probe(const Peer* source) const;
  // The error of a transfer that ended with MPI_ERR_NO_MEM.
  Status explain(const Peer* peer) const;

 private:
  const Peer* find_stalled(const Peer* source, Nanoseconds waited) const;

  bool any_lane_stalled_ = false;
  Nanoseconds checked_at_ = 0;
};

}  // namespace bulkhead
