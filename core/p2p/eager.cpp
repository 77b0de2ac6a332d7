// The eager protocol: a small message is one frame, and waits at its receiver if it comes early.
#include "core/engine/progress.hpp"
#include "core/p2p/point_to_point.hpp"

namespace bulkhead {
namespace {

// A rank that only sends has no other reason to read the credit that has come back.
[[gnu::noinline]] void look_for_credit() { progress(); }

Sent send_eagerly(Link& link, PeerTraffic& traffic, const Envelope& envelope, const Data& data,
                  bool may_hold) {
  const Sent sent = link.send(Lane::data, envelope.frame(FrameKind::eager),
                              {{data.base, data.layout, data.bytes}, 0, data.bytes, may_hold});
  if (sent == Sent::yes) {
    traffic.credit -= credit_cost(data.bytes);
    BULKHEAD_CHECK(traffic.credit >= 0 && holds_engine_lock());
    ++traffic.eager_sent;
    engine().counters.count_sent(data.bytes);
  }
  return sent;
}

}  // namespace

[[gnu::flatten]] bool try_send(const Data& data, const Address& to, bool may_hold) {
  const Communicator& comm = to.comm;
  if (to.rank < 0 || comm.revoked() || (comm.failed_count() > 0 && is_collective(to.channel))) {
    return false;
  }
  Link* link = to.peer().link;
  PeerTraffic* traffic = to.peer().traffic;
  if (!link || !traffic->queue.empty() || data.bytes > link->eager_limit || data.on_gpu)
    return false;
  if (protocol_for(data, SendMode::standard, *link, *traffic) != Protocol::eager) [[unlikely]] {
    look_for_credit();
    return false;
  }
  return send_eagerly(*link, *traffic, Envelope::of(to, comm.rank()), data, may_hold) == Sent::yes;
}

[[gnu::flatten]] bool Send::try_post(const Data& data, const Address& to, bool may_hold) {
  if (!try_send(data, to, may_hold)) return false;
  if (scope.get() != &to.comm) scope = retain(to.comm);
  envelope_ = Envelope::of(to, to.comm.rank());
  peer_ = &to.peer();
  eager_ordinal_ = peer_->traffic->eager_sent;
  state_ = State::sent_eagerly;
  complete_at_once();
  return true;
}

Sent Send::emit_eagerly(Link& link, const Data& bytes) {
  const Sent sent = send_eagerly(link, *peer_->traffic, envelope_, bytes, may_hold_);
  if (sent != Sent::yes) return sent;
  eager_ordinal_ = peer_->traffic->eager_sent;
  state_ = State::sent_eagerly;
  finish();
  return sent;
}

bool Receive::on_eager(Link& from, const Envelope& envelope, std::span<const std::byte> bytes) {
  PeerTraffic& traffic = *from.peer.traffic;
  Matcher& matcher = p2p().matcher;
  if (Receive* receive = matcher.take_posted(envelope)) {
    receive->take_eager(from.peer, envelope, bytes);
    return_credit(traffic, credit_cost(std::ssize(bytes)));
  } else if (!matcher.keep(from.peer, envelope, {.size = std::ssize(bytes)}, bytes)) {
    return false;
  }
  ++traffic.eager_arrived;
  return true;
}

void Receive::take_eager(Peer& sender, const Envelope& envelope, std::span<const std::byte> bytes) {
  match(sender, envelope, std::ssize(bytes));
  if (wanted_ > 0) store(0, bytes.first(wanted_));
  finish();
}

}  // namespace bulkhead
