// The TCP transport: for each peer in use, one connection a lane.
#include "transports/tcp/acceptor.hpp"
#include "transports/tcp/link.hpp"

namespace bulkhead {
namespace tcp {
namespace {

class TcpTransport final : public NetworkTransport {
 public:
  using NetworkTransport::NetworkTransport;

  Status open() {
    auto bound = context.interfaces.open_port(SOCK_STREAM);
    if (!bound) return bound.status();
    port_ = bound->port;
    BULKHEAD_TRY(loop_.open());
    acceptor_.open(std::move(bound->descriptor));
    spares_.refill();
    return {};
  }

  std::span<const std::byte> address() const override { return bytes_of(port_); }
  bool reaches(const Peer& peer) const override {
    return context.may_use_sockets && NetworkTransport::reaches(peer);
  }
  std::unique_ptr<Link> make_link(Peer& peer) override {
    return std::make_unique<TcpLink>(connections_, peer);
  }

  bool poll() override {
    bool happened = push_unsent();
    for (Connection& connection : connections_.stalled) happened |= connection.receive();
    if (connections_.busiest) happened |= connections_.busiest->poll_as_busiest();
    happened |= loop_.run_once();
    BorrowedList<TcpLink, ReplyDueRole> round;
    round.take_all(connections_.replies_due);
    while (!round.empty()) round.front().send_what_is_due();
    return happened;
  }
  void flush() override { push_unsent(); }

  bool prepare_to_sleep() override {
    if (connections_.busiest) connections_.busiest->end_as_busiest();
    if (push_unsent() || !loop_.may_sleep()) return false;
    for (Connection& connection : connections_.unsent) {
      if (!connection.prepare_to_sleep()) return false;
    }
    context.wakeup->arm();
    return true;
  }

  void on_check(Nanoseconds now) override {
    // The wake-up thread may be kept from running.
    loop_.dormancy.interrupt();
    NetworkTransport::on_check(now);
  }

  bool drained() const override {
    for (const Connection& connection : connections_.open) {
      if (!connection.drained()) return false;
    }
    return true;
  }
  void say_goodbye() override {
    while (!connections_.open.empty()) connections_.open.front().say_goodbye();
    acceptor_.close();
  }

 private:
  void end_stalled_connections(const StallCheck& check) override {
    if (!check.heartbeats_passed) connections_.latest_outage = monotonic_now();
    for (Connection& connection : connections_.open) connection.end_if_stalled(check);
    for (Connector& connector : connections_.awaiting_answer) connector.end_if_stalled(check);
  }

  bool push_unsent() {
    bool moved = false;
    BorrowedList<Connection, UnsentRole> round;
    round.take_all(connections_.unsent);
    while (!round.empty()) moved |= round.pop_front().push();
    return moved;
  }

  std::uint16_t port_ = 0;
  EventLoop loop_{*context.wakeup};
  SpareDescriptors spares_;
  mutable ConnectionSet connections_{context, loop_, spares_};
  Acceptor acceptor_{loop_, spares_};
};

}  // namespace
}  // namespace tcp

Result<std::unique_ptr<Transport>> open_tcp(const NetworkContext* context) {
  auto transport = std::make_unique<tcp::TcpTransport>(*context);
  BULKHEAD_TRY(transport->open());
  return {std::move(transport)};
}

}  // namespace bulkhead
