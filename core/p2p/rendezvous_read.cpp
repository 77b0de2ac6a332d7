// Rendezvous with a read. The request to send carries a key, the receiver reads the body from its
// sender's memory, and answers `read_done`. That is one copy in place of two, but on one core, so
// it pays when the cores have other work. The sender hears nothing until it is over, so after any
// trouble the receiver can still answer `clear_to_send`.
#include <algorithm>

#include "core/config/settings.hpp"
#include "core/inject/inject.hpp"
#include "core/p2p/point_to_point.hpp"

namespace bulkhead {
namespace {

bool reading_pays() {
  if (settings().single_copy == Choice::on) return true;
  return single_copy_is_used() && (p2p().exposed_sends > 0 || engine().node.is_oversubscribed());
}

}  // namespace

[[gnu::noinline]] bool single_copy_is_used() {
  const Choice choice = settings().single_copy;
  const bool pays = tuning.single_copy_pays &&
                    (tuning.single_copy_in_exchanges || engine().node.is_oversubscribed());
  return choice == Choice::on || (choice == Choice::automatic && pays);
}

[[gnu::noinline]] bool sender_must_move_bodies() {
  return awaits_point(Point::send_offered) || awaits_point(Point::send_body);
}

void Transfer::set_exposed(bool exposed) {
  p2p().exposed_sends += int{exposed} - int{std::exchange(exposed_, exposed)};
}

bool Receive::begin_read(Link& link, const BulkKey& key) {
  const bool suits =
      key.address != 0 && wanted_ >= tuning.read_from && data_.is_plain() && !consumes_;
  if (!suits || !link.bulk || !reading_pays() || !link.bulk->prepare_to_read()) return false;
  queue_read(key);
  return true;
}

void Receive::queue_read(const BulkKey& key) {
  key_ = key;
  is_reading_ = true;
  peer_->traffic->reads.push_back(*this);
  engine().transports.mark_busy(*peer_->traffic);
  pass_point(Point::receive_accepted);
}

bool Receive::read_piece(Link& link) {
  if (gpu_) return poll_mapped_read(link);
  const Count size = std::min(wanted_ - moved_, tuning.read_piece_bytes);
  const bool has_read =
      link.bulk->read(key_, moved_, {data_.base + moved_, static_cast<std::size_t>(size)});
  if (has_read) {
    moved_ += size;
    note_activity();
    pass_point(Point::receive_body);
    if (moved_ < wanted_) return false;
  }
  end_read(link, has_read);
  return true;
}

void Receive::end_read(Link& link, bool has_all) {
  moved_ = has_all ? wanted_ : 0;
  answer_ = has_all ? FrameKind::read_done : FrameKind::clear_to_send;
  is_reading_ = false;
  Listed<Outgoing>::unlink();
  send_in_order(link, *this);
}

bool Receive::is_reading(Link& from, std::uint64_t send_number) {
  for (const Outgoing& read : from.peer.traffic->reads) {
    if (static_cast<const Receive&>(read).remote_number_ == send_number) return true;
  }
  return false;
}

}  // namespace bulkhead
