#include "core/engine/failures.hpp"

#include "core/base/memory.hpp"
#include "core/engine/communicator.hpp"
#include "core/engine/engine.hpp"
#include "core/report/report.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {
namespace {

void apply_error_range(Communicator& comm) {
  const bool in_range = comm.error_range == ErrorRange::global ||
                        (comm.error_range == ErrorRange::group && comm.failed_count() > 0);
  if (in_range) comm.revoke();
}

void notify_of_end(void (Component::*event)(Peer&), Peer& peer) {
  engine().components.notify(event, peer);
  for_each_communicator([&](Communicator& comm) { comm.dependants.notify(event, peer); });
}

// What a dead rank had sent may still let a collective finish. The bound keeps a stream of messages
// among the survivors from delaying the handling of the death.
void deliver_what_has_arrived() {
  for (int round = 0; round < 64; ++round) {
    const bool arrived = engine().transports.poll();
    if (!engine().tasks.run() && !arrived) return;
  }
}

}  // namespace

void Failures::make_room(std::size_t peers) {
  pending_.reserve(peers);
  deaths_.reserve(peers);
}

void Failures::enqueue(Peer& peer, Fate fate) {
  constexpr const char* causes[] = {"has ended", "fell silent", "is dead, says another rank"};
  BULKHEAD_TRACE(failure, "rank %u of job %08x %s", peer.name.rank, peer.name.job,
                 fate == Fate::departed ? "has finalized" : causes[static_cast<int>(peer.cause)]);
  peer.reported = true;
  pending_.push_back({&peer, fate});
  note_activity();
}

void Failures::read_node() {
  const NodeSegment& node = engine().node;
  endings_seen_ = node.endings().load(std::memory_order_acquire);
  for (int rank = 0; rank < node.size(); ++rank) {
    Peer& peer = local_peer(rank);
    const RankSlot& slot = node.slot(rank);
    if (peer.reported || rank == node.own_rank()) continue;
    if (slot.presence.load(std::memory_order_acquire) == Presence::left) {
      enqueue(peer, Fate::departed);
    } else if (slot.has_died() || slot.vanished.load()) {
      peer.cause = slot.silenced.load() ? DeathCause::silence : DeathCause::ended;
      enqueue(peer, Fate::dead);
    }
  }
}

bool Failures::handle_pending() {
  read_node();
  if (pending_.empty()) return false;
  // Handling one may report more.
  for (std::size_t next = 0; next < pending_.size();) {
    const std::size_t reported = pending_.size();
    deliver_what_has_arrived();
    for (; next < reported; ++next) handle(*pending_[next].peer, pending_[next].fate);
  }
  pending_.clear();
  return true;
}

void Failures::handle(Peer& peer, Fate fate) {
  Engine& own = engine();
  BULKHEAD_TRACE(failure, "failing what needs rank %u", peer.name.rank);
  cut_off(peer);
  const ReserveScope reserve;
  own.control.process();
  peer.fate = fate;
  peer.noticed_at = monotonic_now();
  if (fate == Fate::departed) return notify_of_end(&Component::on_departure, peer);
  const bool is_local = peer.local_rank >= 0;
  if (is_local) own.node.note_core_freed();
  deaths_.push_back(&peer);
  for (Communicator& comm : own.communicators) comm.note_death(peer);
  report_death_noticed(peer.name.job, peer.name.rank,
                       is_local ? own.node.pid_of(peer.local_rank) : 0,
                       peer.cause == DeathCause::silence, is_lowest_living_rank());
  for_each_communicator(apply_error_range);
  notify_of_end(&Component::on_death, peer);
}

void report_death(Peer& peer, DeathCause cause) {
  if (peer.reported || &peer == &self()) return;
  if (peer.local_rank < 0) {
    peer.cause = cause;
    return engine().failures.enqueue(peer, Fate::dead);
  }
  // Whoever reports a local rank, only its slot in the node segment decides that it is dead.
  engine().failures.read_node();
  if (peer.reported) return;
  // It may be stopped, and resume later. Our service thread, or a neighbour's, will see it go.
  if (cause == DeathCause::silence) engine().node.slot(peer.local_rank).silenced.store(true);
  if (cause != DeathCause::ended) engine().node.kill(peer.local_rank);
}

void report_departure(Peer& peer) {
  if (!peer.reported && &peer != &self()) engine().failures.enqueue(peer, Fate::departed);
}

std::span<Peer* const> known_deaths() { return engine().failures.deaths(); }

bool is_lowest_living_rank() {
  for (const Peer* peer : all_peers()) {
    // A lost node's ranks are all reported before the first of them is handled.
    if (!peer->reported) return peer == &self();
  }
  return false;
}

void mark_shown(Peer& peer) {
  if (peer.dead() && this_thread.unreported_errors == 0 && !std::exchange(peer.shown, true)) {
    report_death_shown(peer.name.job, peer.name.rank);
  }
}

void mark_dealt_with(Peer& peer) {
  if (peer.dead() && !std::exchange(peer.dealt_with, true)) {
    peer.shown = true;
    report_death_dealt_with(peer.name.job, peer.name.rank);
  }
}

}  // namespace bulkhead
