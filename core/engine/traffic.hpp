// The engine's side of the links: making them, and queueing what waits for room on them.
#pragma once

#include "core/base/list.hpp"
#include "core/config/transport_table.hpp"
#include "core/engine/transport.hpp"

namespace bulkhead {

// Something that waits for room on a link.
class Outgoing : public Listed<Outgoing> {
 public:
  // Sends what it can. When it has sent all, or gives up, it unlinks itself and gives true.
  virtual bool emit(Link& link) = 0;
  // The peer is gone. It has been unlinked.
  virtual void on_link_closed() = 0;

 protected:
  ~Outgoing() = default;
};

// A frame with no payload. Make it with `new`; it deletes itself.
class QueuedFrame final : public Outgoing {
 public:
  explicit QueuedFrame(Frame frame) : frame(frame) {}
  bool emit(Link& link) override;
  void on_link_closed() override { delete this; }

  Frame frame;
};

// The engine's state for a peer, from the making of its link until that is closed.
struct PeerTraffic : Listed<PeerTraffic> {
  PeerTraffic();
  bool has_bulk_work() const { return !bodies.empty() || !reads.empty(); }

  BorrowedList<Outgoing> queue;  // In order of sending.
  Count credit;                  // Bytes that may still be sent eagerly.
  Count credit_owed = 0;
  // Both ends count the eager messages, so that a cancellation can name one.
  std::uint64_t eager_sent = 0;
  std::uint64_t eager_arrived = 0;
  BorrowedList<Outgoing> bodies;  // Large bodies, which must not hold up the queue.
  BorrowedList<Outgoing> reads;   // Receives that are reading their bodies.
  // The receive that was already posted when the latest request to send came.
  std::uint64_t early_data_receiver = 0;
  bool peer_reads = false;  // The peer read the latest body that was exposed to it.
  struct {
    bool active = false;              // The data lane's next frame has been refused.
    std::uint64_t eager_arrived = 0;  // The count at the refusal. One more ends the stall.
    Nanoseconds waited = 0;
  } stall;
  std::unique_ptr<Link> link;
  std::unique_ptr<Link> former_link;  // See `replace_link`.
  const Count window = credit;        // The credit when no eager message waits at the peer.
};

class Transports {
 public:
  std::span<const std::unique_ptr<Transport>> all() const { return {list_.data(), count_}; }
  // In order of preference.
  void add(std::unique_ptr<Transport> transport);
  // Cuts every peer off, and destroys the transports.
  void close();

  // Both give true if anything happened.
  bool poll();
  bool send_backlog();
  void flush();
  void note_held_frames() { hold_frames = true; }
  bool drained() const;
  bool has_backlog() const { return !busy_.empty(); }
  // After adding to one of its lists: `send_backlog` will serve them.
  void mark_busy(PeerTraffic& traffic);

  bool hold_frames = false;

 private:
  BorrowedList<PeerTraffic> busy_;
  std::size_t count_ = 0;
  std::array<std::unique_ptr<Transport>, 1 + transport_table.size()> list_;  // With `self`.
};

void flush_held_frames();

// The peer's link, made on first use (also for a connection that the peer opened). Null if the
// peer is gone, memory is short, or no transport reaches it.
Link* connect(Peer& peer);
inline Link* link_to(Peer& peer) { return peer.link ? peer.link : connect(peer); }
// The class for an operation that needs a peer that has no link.
int class_for_unlinked(const Peer& peer);
// For a link that has carried no frame of the data lane, and will carry none. It is not called
// again, but lives until the peer is cut off, so it may call this itself.
void replace_link(Peer& peer, std::unique_ptr<Link> successor);
// Closes its link for good.
void cut_off(Peer& peer);

// Emits it now if nothing is ahead of it; otherwise, or if the link is busy, in later progress.
void send_in_order(Link& link, Outgoing& outgoing);

}  // namespace bulkhead
