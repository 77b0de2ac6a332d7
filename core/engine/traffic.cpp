#include "core/engine/traffic.hpp"

#include <algorithm>

#include "core/engine/engine.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {
namespace {

// Credit goes back to a sender in batches, which must be well under the smallest window.
Count credit_window() {
  const Count share = tuning.credit_total / std::ssize(all_peers());
  return std::max(std::min(share, tuning.credit_window_to), 2 * tuning.credit_batch);
}

bool emit_all(Link& link, BorrowedList<Outgoing>& queue) {
  bool finished_one = false;
  while (!queue.empty() && queue.front().emit(link)) finished_one = true;
  return finished_one;
}

}  // namespace

bool QueuedFrame::emit(Link& link) {
  if (link.send(Lane::data, frame, {}) != Sent::yes) return false;
  delete this;
  return true;
}

PeerTraffic::PeerTraffic() : credit(credit_window()) {}

void Transports::add(std::unique_ptr<Transport> transport) {
  BULKHEAD_INVARIANT(count_ < list_.size());
  list_[count_++] = std::move(transport);
}

void Transports::close() {
  for (Peer* peer : all_peers()) cut_off(*peer);
  while (count_ > 0) list_[--count_].reset();
  hold_frames = false;
  engine().hold_timer.close();
}

bool Transports::poll() {
  bool active = false;
  for (const auto& transport : all()) active |= transport->poll();
  return active;
}

bool Transports::send_backlog() {
  const unsigned before = engine().tasks.activities;
  bool active = false;
  for (PeerTraffic& traffic : busy_) {
    active |= emit_all(*traffic.link, traffic.queue);
    active |= emit_all(*traffic.link, traffic.bodies);
    // One piece a round, since no full ring would ever stop these.
    if (!traffic.reads.empty()) active |= traffic.reads.front().emit(*traffic.link);
    if (traffic.queue.empty() && !traffic.has_bulk_work()) traffic.unlink();
  }
  return active || engine().tasks.activities != before;
}

void Transports::flush() {
  hold_frames = false;
  engine().hold_timer.end_hold();
  for (const auto& transport : all()) transport->flush();
}

void Transports::mark_busy(PeerTraffic& traffic) {
  if (!traffic.linked()) busy_.push_back(traffic);
  note_activity();
}

bool Transports::drained() const { return std::ranges::all_of(all(), &Transport::drained); }

void flush_held_frames() {
  if (engine().transports.hold_frames) engine().transports.flush();
}

Link* connect(Peer& peer) {
  if (peer.link || peer.cut_off) return peer.link;
  for (const auto& transport : engine().transports.all()) {
    if (!transport->reaches(peer)) continue;
    try {
      auto traffic = std::make_unique<PeerTraffic>();
      traffic->link = transport->make_link(peer);
      peer.link = traffic->link.get();
      peer.traffic = traffic.release();
      BULKHEAD_TRACE(connection, "link to rank %u on %s, eager up to %" PRId64 " bytes",
                     peer.name.rank, host_name(peer.node), Count{peer.link->eager_limit});
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
    break;
  }
  return peer.link;
}

void replace_link(Peer& peer, std::unique_ptr<Link> successor) {
  peer.link = successor.get();
  peer.traffic->former_link = std::exchange(peer.traffic->link, std::move(successor));
  note_activity();
}

int class_for_unlinked(const Peer& peer) {
  if (peer.fate == Fate::departed) return MPI_ERR_OTHER;
  return peer.cut_off ? MPIX_ERR_PROC_FAILED : MPI_ERR_NO_MEM;
}

void cut_off(Peer& peer) {
  if (std::exchange(peer.cut_off, true) || !peer.link) return;
  BULKHEAD_TRACE(connection, "closing the link to rank %u", peer.name.rank);
  if (peer.link->bulk) peer.link->bulk->withdraw();
  peer.link->close();
  peer.link = nullptr;
  const std::unique_ptr<PeerTraffic> traffic(std::exchange(peer.traffic, nullptr));
  traffic->queue.take_all(traffic->bodies);
  traffic->queue.take_all(traffic->reads);
  while (!traffic->queue.empty()) traffic->queue.pop_front().on_link_closed();
}

void send_in_order(Link& link, Outgoing& outgoing) {
  PeerTraffic& traffic = *link.peer.traffic;
  BULKHEAD_CHECK(holds_engine_lock() && !link.peer.dead());
  const bool first = traffic.queue.empty();
  traffic.queue.push_back(outgoing);
  if (!first || !outgoing.emit(link)) engine().transports.mark_busy(traffic);
}

}  // namespace bulkhead
