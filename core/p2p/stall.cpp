#include "core/p2p/stall.hpp"

#include <algorithm>

#include "core/base/memory.hpp"
#include "core/engine/tasks.hpp"
#include "core/engine/wait.hpp"
#include "core/report/abort.hpp"

namespace bulkhead {
namespace {

// A wait for a third process may hang on the stall too, through a chain that nobody can see.
constexpr Nanoseconds patience_with_other_waits = 20 * second;

bool is_stalled(const PeerTraffic* traffic) {
  return traffic && traffic->stall.active && traffic->stall.eager_arrived == traffic->eager_arrived;
}

Status stall_error(const Peer& sender) {
  return fail(MPI_ERR_NO_MEM,
              "there is no memory for a message from rank %u that no receive matches, and later "
              "ones cannot pass it",
              sender.name.rank);
}

bool needs_frames_from(const Transfer& transfer, const Peer& peer) {
  if (transfer.awaited() && transfer.awaited() != &peer) return false;
  return transfer.number() != 0 || !transfer.is_send();
}

// Those that need the peer's frames, or all for null. True if there were any.
bool fail_transfers(const Peer* peer) {
  const ReserveScope reserve;
  bool any_failed = false;
  for_each_communicator([&](Communicator& comm) {
    bool peer_takes_part = false;
    for (Transfer& transfer : comm.transfers) {
      if (transfer.is_ending() || (peer && !needs_frames_from(transfer, *peer))) continue;
      peer_takes_part |= transfer.number() != 0;
      transfer.abort(MPI_ERR_NO_MEM);
      any_failed = true;
    }
    if (peer_takes_part) comm.abandon_collective();  // The other end would wait for ever.
  });
  return any_failed;
}

void fail_waits(const Peer& sender) {
  Nanoseconds& waited = sender.traffic->stall.waited;
  const bool is_last_resort = waited >= patience_with_other_waits;
  if (fail_transfers(&sender) || (is_last_resort && fail_transfers(nullptr))) {
    waited = 0;
  } else if (is_last_resort) {
    stop_as_failed(
        "stops because it has waited for %d s with no memory for a message from rank "
        "%u that no receive matches.",
        static_cast<int>(patience_with_other_waits / second), sender.name.rank);
  }
  note_activity();
}

}  // namespace

bool MemoryStalls::refuse(PeerTraffic& traffic) {
  if (!is_stalled(&traffic)) {
    BULKHEAD_TRACE(flow, "no memory for a frame from rank %u", traffic.link->peer.name.rank);
    traffic.stall = {.active = true, .eager_arrived = traffic.eager_arrived};
  }
  any_lane_stalled_ = true;
  return false;
}

void MemoryStalls::check(Nanoseconds now) {
  // Only time in which the program waits or polls counts: not a suspension, nor much of a pause
  // between two polls.
  if (this_thread.is_service) return;
  const Nanoseconds elapsed = std::min(now - std::exchange(checked_at_, now), 2 * long_sleep);
  if (!std::exchange(any_lane_stalled_, false)) return;
  for (const Peer* peer : all_peers()) {
    if (!is_stalled(peer->traffic)) continue;
    any_lane_stalled_ = true;
    peer->traffic->stall.waited += elapsed;
    if (peer->traffic->stall.waited >= shortage_patience) fail_waits(*peer);
  }
}

const Peer* MemoryStalls::find_stalled(const Peer* source, Nanoseconds waited) const {
  if (!any_lane_stalled_) return nullptr;
  for (const Peer* peer : all_peers()) {
    if (source && peer != source) continue;
    if (is_stalled(peer->traffic) && peer->traffic->stall.waited >= waited) return peer;
  }
  return nullptr;
}

Status MemoryStalls::check_probe(const Peer* source) const {
  const Peer* sender = find_stalled(source, shortage_patience);
  if (!sender) return {};
  sender->traffic->stall.waited = 0;
  return stall_error(*sender);
}

Status MemoryStalls::explain(const Peer* peer) const {
  if (const Peer* sender = find_stalled(nullptr, 0)) return stall_error(*sender);
  return fail(MPI_ERR_NO_MEM,
              "this rank or rank %u has no memory or file descriptor left for their connection; "
              "see ulimit -n",
              (peer ? *peer : self()).name.rank);
}

}  // namespace bulkhead
