#include "transports/rdma/handshake.hpp"

#include <algorithm>

#include "core/base/headroom.hpp"
#include "core/config/settings.hpp"
#include "core/engine/engine.hpp"
#include "core/report/trace.hpp"

namespace bulkhead::rdma {
namespace {

using Word = SideChannel::Word;

// The peer must answer so often on the side channel before the device is taken not to reach it.
constexpr int answers_to_give_up = 4;

}  // namespace

bool Handshake::may_give_up() const {
  const bool is_too_late = state_ == State::said_ready || state_ == State::open;
  return state_ >= State::giving_up || (!is_too_late && links_.context.may_use_sockets);
}

bool Handshake::is_wanted_by_peer() const {
  return heard_hello_ || side_.has_heard(Word::prepared);
}

bool Handshake::is_under_way() const {
  if (state_ == State::unused) return is_wanted_ || is_wanted_by_peer();
  return state_ != State::open && state_ != State::given_up;
}

bool Handshake::must_try_again() const {
  switch (state_) {
    case State::preparing:
      return false;
    case State::giving_up:
      return side_.has_heard(Word::give_up);
    case State::said_hello:
      return heard_hello_;
    case State::said_ready:
      return heard_ready_;
    default:
      return is_under_way();
  }
}

// No frame is taken before the handshake is over, so a completed send does not sit in a queue for
// the length of a wire-up, to be lost with this process.
Sent Handshake::ask_for(Lane lane) {
  if (lane == Lane::data && std::exchange(is_short_, false)) return Sent::no_memory;
  is_wanted_for_recovery_ |= lane == Lane::recovery;
  if (state_ == State::unused && !std::exchange(is_wanted_, true)) {
    engine().service.async_progress.expect_transfer(&peer_);
    note_activity();
  }
  return Sent::busy;
}

void Handshake::hear(MessageHeader::Kind kind) {
  heard_hello_ = true;  // Also if that itself was lost.
  heard_ready_ |= kind == MessageHeader::Kind::ready;
}

bool Handshake::advance() {
  bool happened = false;
  while (step()) happened = true;
  if (happened && state_ <= State::open) links_.handshake_moved_at = monotonic_now();
  if (!is_under_way()) release_descriptors();
  return happened;
}

bool Handshake::step() {
  const bool has_ended = state_ == State::open || state_ >= State::giving_up;
  if (!has_ended && (side_.has_heard(Word::give_up) || (connection_.fault() && may_give_up()))) {
    side_.say(Word::give_up);
    return move_to(State::giving_up);
  }
  if (connection_.fault() && state_ < State::giving_up) return false;
  switch (state_) {
    case State::unused:
      return (is_wanted_ || is_wanted_by_peer()) && begin();
    case State::preparing:
      return (heard_hello_ || (is_wanted_by_peer() && self().name < peer_.name)) &&
             move_to(State::connecting);
    case State::connecting:
      return connect() && owner_.greet(MessageHeader::Kind::hello) && move_to(State::said_hello);
    case State::said_hello:
      return heard_hello_ && owner_.greet(MessageHeader::Kind::ready) && move_to(State::said_ready);
    case State::said_ready:
      if (!heard_ready_ || !connection_.is_idle()) return false;
      BULKHEAD_TRACE(connection, "%s: the endpoint to rank %u is open", links_.traits().name,
                     peer_.name.rank);
      return move_to(State::open);
    case State::giving_up:
      return side_.has_said(Word::give_up) && side_.has_heard(Word::give_up) &&
             move_to(State::given_up);
    case State::open:
    case State::given_up:
      break;
  }
  return false;
}

bool Handshake::begin() {
  if (std::ranges::count(links_.nodes_over_tcp, peer_.node) > 0) {
    connection_.fail({"it does not reach that host"});
    return may_give_up();
  }
  if (links_.traits().uses_sockets && !set_descriptors_aside()) {
    note_shortage();
    is_wanted_ = is_wanted_for_recovery_;
    return false;
  }
  is_short_ = false;
  links_.spare_heap.look();
  const bool side_comes_first = links_.traits().uses_sockets || peer_.name.job != self().name.job ||
                                side_.has_heard(Word::prepared);
  if (side_comes_first) side_.say(Word::prepared);
  return move_to(side_comes_first ? State::preparing : State::connecting);
}

// The library would give a socket the number of a closed standard stream, and would stop listening
// for good at the limit on open files.
bool Handshake::set_descriptors_aside() {
  constexpr int for_each_peer = 4;
  // Looking takes system calls for each descriptor, so in a rush one look serves several peers.
  constexpr int peers_per_look = 16;
  const int count = links_.handshakes;
  const bool must_look = count < peers_per_look || count % peers_per_look == 0;
  const int needed = for_each_peer * std::min(count + 1, peers_per_look);
  if (must_look && !can_open_descriptors(needed) &&
      !(raise_descriptor_limit() && can_open_descriptors(needed))) {
    return false;
  }
  guard_.emplace();
  ++links_.handshakes;
  return true;
}

void Handshake::release_descriptors() {
  if (guard_) --links_.handshakes;
  guard_.reset();
}

bool Handshake::connect() {
  const SpareHeap::Lent lent(links_.spare_heap);
  const Posted posted =
      connection_.endpoint().connect(address_field(peer_.endpoint_address, links_.context.field));
  is_short_ = false;
  if (posted == Posted::no_memory) note_shortage();
  return posted == Posted::done;
}

// The program's own sends can be refused, but nobody else can be kept waiting.
void Handshake::note_shortage() {
  is_short_ = true;
  if ((is_wanted_for_recovery_ || is_wanted_by_peer()) && shortage_.has_lasted()) {
    stop_for_shortage("for a connection that another rank waits for");
  }
}

// Silence alone says nothing: the peer may be stopped, or in a debugger.
void Handshake::on_check(Nanoseconds now) {
  if (state_ != State::connecting && state_ != State::said_hello && state_ != State::said_ready) {
    return;
  }
  const Nanoseconds timeout = std::max(settings().failure_timeout, 4 * second);
  // Where TCP cannot take over, the verdict ends a rank, so it takes longer.
  const Nanoseconds interval = may_give_up() ? timeout / answers_to_give_up : timeout;
  if (checked_at_ == 0) checked_at_ = now;
  if (now - checked_at_ < interval) return;
  checked_at_ = now;
  if (links_.is_busy_connecting() || !side_.ask_again()) return;
  if (++answers_ >= answers_to_give_up) return connection_.fail({"nothing sent is answered"});
  // If both ends connect at once, a provider may drop the connection that carries our hello.
  if (state_ == State::said_hello && connection_.is_idle()) {
    owner_.greet(MessageHeader::Kind::hello);
  }
}

}  // namespace bulkhead::rdma
