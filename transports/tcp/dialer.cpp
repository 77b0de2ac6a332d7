#include "transports/tcp/dialer.hpp"

#include <netinet/tcp.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/launch/settings.hpp"

namespace bulkhead::tcp {
namespace {

bool is_shortage(int error) {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

// Longer than the failure timeout: a lost node is for the detector and its quorum to judge.
Nanoseconds dialing_patience() {
  const Nanoseconds timeout = settings().failure_timeout;
  return timeout == 0 ? 60 * second : std::max(2 * timeout, second);
}

}  // namespace

bool Dialer::start() {
  next_route_ = 0;
  all_refused_ = true;
  return call_next_route();
}

void Dialer::cancel() {
  replace_descriptor();
  Listed<Deferred>::unlink();
}

int Dialer::call(const IpAddress& address, bool more_to_try) {
  Descriptor socket;
  do {
    socket = Descriptor(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  } while (!socket && hub_.free_a_descriptor(errno, lane_ == Lane::recovery));
  if (!socket) return errno;
  // An address that swallows packets costs 3 or 7 seconds, not two minutes.
  socket.set_option(IPPROTO_TCP, TCP_SYNCNT, more_to_try ? 1 : 2);
  const SocketAddress to(address, card_port(peer_.card, CardSection::tcp_port), address.family());
  if (::connect(socket.get(), to.get(), to.size) != 0 && errno != EINPROGRESS) return errno;
  replace_descriptor(std::move(socket));
  watch(Interest::write);
  greeted_ = false;
  answer_ = {};
  return 0;
}

bool Dialer::call_next_route() {
  const Routes routes = hub_.interfaces.routes_to(peer_.card, peer_.node == self().node);
  while (next_route_ < routes.count) {
    const IpAddress& address = routes.addresses[next_route_++];
    const int error = call(address, next_route_ < routes.count);
    if (error == 0) return true;
    if (is_shortage(error)) return false;
    note_failure(error);
  }
  end_round(routes);
  return true;
}

void Dialer::note_failure(int error) {
  replace_descriptor();
  last_error_ = error;
  all_refused_ &= error == ECONNREFUSED;
}

void Dialer::end_round(const Routes& routes) {
  if (all_refused_) return client_.on_lost(Loss::refused);
  const Nanoseconds now = monotonic_now();
  if (failing_since_ == 0) failing_since_ = now;
  if (now - failing_since_ < dialing_patience()) return hub_.loop.defer(*this);
  network_warning(
      "Rank %u on %s cannot be reached over TCP at %s port %d%s: %s. Check the firewall, "
      "BULKHEAD_INTERFACES and BULKHEAD_PORTS.",
      peer_.name.rank, host_name(peer_.node), routes.addresses[0].text().data(),
      card_port(peer_.card, CardSection::tcp_port),
      routes.count > 1 ? " or at its other addresses" : "", strerror(last_error_));
  client_.on_lost(Loss::unreachable);
}

void Dialer::on_tick(Nanoseconds /*now*/) {
  if (!start()) hub_.loop.defer(*this);
}

void Dialer::on_ready() {
  if (greeted_) return read_answer();
  if (Greeting::make(Greeting::Kind::hello, lane_, self().name, peer_).send(descriptor())) {
    greeted_ = true;
    return watch(Interest::read);
  }
  if (errno == EAGAIN) return;
  note_failure(errno);
  if (!call_next_route()) hub_.loop.defer(*this);
}

// There is no deadline: the peer may be in a debugger, and a call that it accepts after we have
// hung up would look to it like our death.
void Dialer::read_answer() {
  const GreetingReader::Outcome outcome = answer_.read(descriptor());
  if (outcome == GreetingReader::Outcome::needs_more) return;
  const auto answer_is = [&](Greeting::Kind kind) {
    return outcome == GreetingReader::Outcome::complete &&
           answer_.greeting() == Greeting::make(kind, lane_, self().name, peer_);
  };
  if (answer_is(Greeting::Kind::welcome)) return client_.on_connected(replace_descriptor());
  if (answer_is(Greeting::Kind::later)) {
    replace_descriptor();
    failing_since_ = 0;
    return hub_.loop.defer(*this);
  }
  note_failure(ECONNRESET);
  if (!call_next_route()) hub_.loop.defer(*this);
}

}  // namespace bulkhead::tcp
