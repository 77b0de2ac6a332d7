#include "transports/tcp/listener.hpp"

#include <cerrno>
#include <new>

#include "core/base/memory.hpp"
#include "transports/tcp/link.hpp"

namespace bulkhead::tcp {
namespace {

// A peer that is hung up on before it is welcomed calls again, so both limits can be tight.
constexpr int most_silent_callers = 64;
constexpr Nanoseconds greeting_patience = 5 * second;

// Null if we cannot take the call now.
Connection* connection_for(Peer* peer, Lane lane) {
  if (!peer) return nullptr;
  auto* link = dynamic_cast<TcpLink*>(link_to(*peer));
  return link && link->on(lane).can_take_call() ? &link->on(lane) : nullptr;
}

Connection* reserved_connection_for(Peer* peer) {
  const ReserveScope reserve;
  return connection_for(peer, Lane::recovery);
}

}  // namespace

// A connection that has not said yet whose it is.
class Listener::Caller final : public Listed<Caller>, Watched, Deferred {
 public:
  Caller(Listener& listener, Descriptor socket) : Watched(listener.hub_.loop), listener_(listener) {
    replace_descriptor(std::move(socket));
    watch(Interest::read);
    listener_.callers_.push_back(*this);
    ++listener_.caller_count_;
    listener_.hub_.loop.defer(*this);
  }
  ~Caller() override { --listener_.caller_count_; }

  void on_ready() override {
    const GreetingReader::Outcome outcome = reader_.read(descriptor());
    if (outcome == GreetingReader::Outcome::needs_more) return;
    if (outcome == GreetingReader::Outcome::complete) answer(reader_.greeting());
    delete this;
  }

 private:
  void on_tick(Nanoseconds now) override {
    if (now < deadline_) return listener_.hub_.loop.defer(*this);
    delete this;
  }

  void answer(const Greeting& hello) {
    const Lane lane = hello.lane == 0 ? Lane::data : Lane::recovery;
    const ProcessName name = ProcessName::unpack(hello.caller);
    const auto words = [&](Greeting::Kind kind) {
      return Greeting::make(kind, lane, name, self());
    };
    if (hello != words(Greeting::Kind::hello) || name == self().name) return;
    // A process of another job may know of us before we know of it.
    Peer* peer = find_peer(name);
    if (peer && !peer->alive()) return;
    Connection* connection =
        lane == Lane::data ? connection_for(peer, lane) : reserved_connection_for(peer);
    const auto kind = connection ? Greeting::Kind::welcome : Greeting::Kind::later;
    if (words(kind).send(descriptor()) && connection) {
      connection->on_connected(replace_descriptor());
    }
  }

  Listener& listener_;
  GreetingReader reader_;
  const Nanoseconds deadline_ = monotonic_now() + greeting_patience;
};

void Listener::open(Descriptor socket) {
  replace_descriptor(std::move(socket));
  watch(Interest::read);
}

void Listener::close() {
  replace_descriptor();
  Listed<Deferred>::unlink();
  while (!callers_.empty()) delete &callers_.pop_front();
}

void Listener::on_ready() {
  for (int taken = 0; taken < most_silent_callers / 4; ++taken) {
    Descriptor socket(accept4(descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      // The kernel looks for a free descriptor before it looks for a call, so only the first
      // round shows that one is needed.
      if (errno == EAGAIN || taken > 0) return;
      if (errno == ECONNABORTED || hub_.free_a_descriptor(errno, true)) return;
      return pause();
    }
    if (caller_count_ == most_silent_callers) delete &callers_.pop_front();
    Caller* caller = nullptr;
    {
      const ReserveScope reserve;
      caller = new (std::nothrow) Caller(*this, std::move(socket));
    }
    if (!caller) return pause();
    caller->on_ready();
  }
}

// The call stays in the kernel's queue, and would keep this process spinning.
void Listener::pause() {
  watch(Interest::none);
  hub_.loop.defer(*this);
}

void Listener::on_tick(Nanoseconds /*now*/) { watch(Interest::read); }

}  // namespace bulkhead::tcp
