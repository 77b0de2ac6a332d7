#include "transports/tcp/acceptor.hpp"

#include <cerrno>
#include <new>

#include "core/base/memory.hpp"
#include "core/engine/traffic.hpp"
#include "transports/network/side_channel_user.hpp"
#include "transports/tcp/link.hpp"

namespace bulkhead::tcp {
namespace {

// A peer whose connection is closed before the handshake tries again, so both limits can be tight.
constexpr int most_incoming = 64;
constexpr Nanoseconds handshake_timeout = 5 * second;

TcpLink* tcp_link_in(Link* link) {
  auto* user = dynamic_cast<SideChannelUser*>(link);
  return dynamic_cast<TcpLink*>(user ? user->side_link() : link);
}

Handshake::Kind admit(Peer& peer, Lane lane, bool has_descriptor) {
  std::optional<ReserveScope> reserve;
  if (lane == Lane::recovery) reserve.emplace();
  Link* any_link = link_to(peer);
  if (!any_link) return peer.cut_off ? Handshake::Kind::later : Handshake::Kind::full;
  TcpLink* link = tcp_link_in(any_link);
  if (!link || !link->on(lane).wants_incoming()) return Handshake::Kind::later;
  if (!has_descriptor || !link->on(lane).reserve_buffers()) return Handshake::Kind::full;
  return Handshake::Kind::welcome;
}

}  // namespace

// A connection that has not said yet whose it is.
class Acceptor::Incoming final : public Listed<Incoming>, EventHandler, Deferred {
 public:
  Incoming(Acceptor& acceptor, Descriptor socket, bool took_spare)
      : EventHandler(acceptor.loop()), acceptor_(acceptor), took_spare_(took_spare) {
    replace_descriptor(std::move(socket));
    watch(Interest::read);
    acceptor_.incoming_.push_back(*this);
    ++acceptor_.incoming_count_;
    loop().defer(*this);
  }
  ~Incoming() override {
    --acceptor_.incoming_count_;
    replace_descriptor();
    if (took_spare_) acceptor_.spares_.refill();
  }

  void on_ready() override {
    const HandshakeReader::Outcome outcome = reader_.read(descriptor());
    if (outcome == HandshakeReader::Outcome::needs_more) return;
    if (outcome == HandshakeReader::Outcome::complete) answer(reader_.handshake());
    delete this;
  }

 private:
  void on_tick(Nanoseconds now) override {
    if (now < deadline_) return loop().defer(*this);
    delete this;
  }

  void answer(const Handshake& hello) {
    const Lane lane = hello.lane == 0 ? Lane::data : Lane::recovery;
    const ProcessName name = ProcessName::unpack(hello.connector);
    const auto handshake = [&](Handshake::Kind kind) {
      return Handshake::make(kind, lane, name, self());
    };
    const bool is_urgent = hello == handshake(Handshake::Kind::urgent_hello);
    if ((!is_urgent && hello != handshake(Handshake::Kind::hello)) || name == self().name) return;
    // A process of another job may know of us before we know of it.
    Peer* peer = find_peer(name);
    if (peer && !peer->alive()) return;
    const bool may_stay = !took_spare_ || (is_urgent && acceptor_.spares_.count() > 0);
    const Handshake::Kind kind = peer ? admit(*peer, lane, may_stay) : Handshake::Kind::later;
    if (is_urgent && kind == Handshake::Kind::full && acceptor_.recovery_shortage_.has_lasted()) {
      stop_for_shortage("for a connection that recovery needs");
    }
    if (handshake(kind).send(descriptor()) && kind == Handshake::Kind::welcome) {
      tcp_link_in(peer->link)->on(lane).on_connected(replace_descriptor());
    }
  }

  Acceptor& acceptor_;
  const bool took_spare_;
  HandshakeReader reader_;
  const Nanoseconds deadline_ = monotonic_now() + handshake_timeout;
};

void Acceptor::open(Descriptor socket) {
  replace_descriptor(std::move(socket));
  watch(Interest::read);
}

void Acceptor::close() {
  replace_descriptor();
  Listed<Deferred>::unlink();
  while (!incoming_.empty()) delete &incoming_.pop_front();
}

void Acceptor::on_ready() {
  const auto accept_one = [&] {
    return accept4(descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  };
  for (int taken = 0; taken < most_incoming / 4; ++taken) {
    const int spares = spares_.count();
    Descriptor socket = Descriptor::open(accept_one);
    // The kernel looks for a free descriptor before it looks for a connection, so only a failure
    // in the first round shows that a descriptor is needed.
    if (!socket && taken > 0) return;
    while (!socket && spares_.make_room(errno, 0)) socket = Descriptor::open(accept_one);
    const bool took_spare = spares_.count() < spares;
    if (!socket) {
      const bool is_short = is_shortage(errno);
      if (took_spare) spares_.refill();
      return is_short ? pause() : void();
    }
    if (incoming_count_ == most_incoming) delete &incoming_.pop_front();
    Incoming* incoming = nullptr;
    {
      const ReserveScope reserve;
      incoming = new (std::nothrow) Incoming(*this, std::move(socket), took_spare);
    }
    if (!incoming) return pause();
    incoming->on_ready();
  }
}

// The connection stays in the kernel's queue, and would keep this process spinning.
void Acceptor::pause() {
  // An `Incoming` frees its descriptor in time. Without one, no peer can even be told to wait.
  if (incoming_.empty() && accepting_shortage_.has_lasted()) {
    stop_for_shortage("to accept a connection over TCP");
  }
  watch(Interest::none);
  loop().defer(*this);
}

}  // namespace bulkhead::tcp
