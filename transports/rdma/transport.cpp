#include "transports/rdma/transport.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/memory.hpp"
#include "core/config/settings.hpp"
#include "core/engine/traffic.hpp"
#include "transports/rdma/link.hpp"

namespace bulkhead::rdma {
namespace {

class RdmaTransport final : public NetworkTransport, Device::Client {
 public:
  RdmaTransport(const NetworkContext& given, std::unique_ptr<Device> device)
      : NetworkTransport(given), links_(context, std::move(device)) {
    links_.device->client = this;
  }
  ~RdmaTransport() override {
    watch_events(false);
    if (timer_) context.wakeup->change(timer_.get(), EPOLLIN, 0);
  }

  Status open() {
    BULKHEAD_TRY(links_.buffers.open());
    timer_ = Descriptor::open(
        [] { return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC); });
    if (!timer_ || !context.wakeup->change(timer_.get(), 0, EPOLLIN)) {
      return fail(class_of_errno(), "%s cannot have a timer: %s.", links_.traits().name,
                  strerror(errno));
    }
    return links_.spare_heap.open(links_.traits().name);
  }

  std::span<const std::byte> address() const override { return links_.device->address(); }
  std::unique_ptr<Link> make_link(Peer& peer) override {
    return std::make_unique<RdmaLink>(links_, lists_, peer);
  }

  bool poll() override {
    // Hardware is polled without a system call.
    if (!links_.traits().uses_sockets) return links_.progress();
    return links_.dormancy.poll([&] { return links_.progress(); },
                                [&] { return !links_.has_work() && prepare_to_sleep(); });
  }
  void flush() override {
    while (!lists_.in_burst.empty()) lists_.in_burst.front().end_burst();
  }

  bool prepare_to_sleep() override {
    flush();
    if (!watch_events(true)) return false;
    const Device::Armed armed = links_.device->arm();
    if (armed == Device::Armed::has_work) return false;
    // No event says that a post may be tried again.
    set_timer(armed == Device::Armed::never ? Tuning::rdma_nap : links_.time_to_retry());
    context.wakeup->arm();
    return true;
  }
  void stay_awake() override {
    NetworkTransport::stay_awake();
    links_.dormancy.interrupt();
    watch_events(false);
    set_timer(0);
  }

  void on_check(Nanoseconds now) override {
    links_.dormancy.interrupt();
    links_.forget_shortages(now);
    links_.device->on_check(now);
    for (RdmaLink& link : lists_.open) link.on_check(now);
    NetworkTransport::on_check(now);
  }

  bool drained() const override {
    for (const RdmaLink& link : lists_.open) {
      if (!link.drained()) return false;
    }
    return true;
  }
  void say_goodbye() override {
    links_.is_leaving = true;
    links_.device->on_leaving();
    for (RdmaLink& link : lists_.open) link.say_goodbye();
    // Only a peer that dies just now, or is stopped, takes so long.
    const Nanoseconds deadline = monotonic_now() + std::max(settings().failure_timeout / 5, second);
    while (awaits_goodbye() && monotonic_now() < deadline) {
      if (!links_.progress()) sched_yield();
    }
  }

 private:
  bool awaits_goodbye() {
    for (const RdmaLink& link : lists_.open) {
      if (link.awaits_goodbye()) return true;
    }
    return false;
  }

  void end_stalled_connections(const StallCheck& check) override {
    for (RdmaLink& link : lists_.open) link.end_if_stalled(check);
  }

  // Only around sleep: each further epoll set that a socket wakes adds to the latency.
  bool watch_events(bool wanted) {
    if (links_.traits().events < 0) return true;
    const std::uint32_t events = wanted ? std::uint32_t{EPOLLIN} : 0;
    if (!context.wakeup->change(links_.traits().events, watched_events_, events)) return false;
    watched_events_ = events;
    return true;
  }

  // 0 stops it.
  void set_timer(Nanoseconds delay) {
    if (delay == 0 && !timer_is_set_) return;
    timer_is_set_ = delay != 0;
    const itimerspec once{{}, {0, delay}};
    timerfd_settime(timer_.get(), 0, &once, nullptr);
  }

  void on_message(std::span<const std::byte> message) override {
    MessageHeader header;
    if (message.size() < sizeof header) return;
    std::memcpy(&header, message.data(), sizeof header);
    if (header.kind > MessageHeader::Kind::body || header.lane > 1) return;
    if (RdmaLink* link = sender_of(header)) link->arrive(header, message.subspan(sizeof header));
  }
  void on_completion(Operation& operation, Fault fault) override {
    Connection::on_completion(links_, operation, fault);
  }
  void on_fault(Endpoint& endpoint) override { endpoint.connection->fail(endpoint.fault); }

  // A process of another job has waited on the side channel until we knew of it.
  RdmaLink* sender_of(const MessageHeader& header) {
    if (lists_.last_sender && lists_.last_sender->is_sender_of(header)) return lists_.last_sender;
    const ProcessName name = ProcessName::unpack(header.sender);
    Peer* peer = find_peer(name);
    if (!peer) return nullptr;
    if (!peer->link && !peer->reported && !peer->cut_off && !links_.is_leaving &&
        header.proof == proof_for(name, self())) {
      const ReserveScope reserve;
      // A hello is sent only once, and its sender waits for the answer.
      if (!connect(*peer)) stop_for_shortage("to accept a connection from another rank");
    }
    auto* link = dynamic_cast<RdmaLink*>(peer->link);
    if (!link || !link->is_sender_of(header) || !link->Listed<OpenRole>::linked()) return nullptr;
    return lists_.last_sender = link;
  }

  mutable LinkLists lists_;
  LinkSet links_;
  Descriptor timer_;
  bool timer_is_set_ = false;
  std::uint32_t watched_events_ = 0;
};

}  // namespace

Result<std::unique_ptr<Transport>> make_transport(const NetworkContext& context,
                                                  std::unique_ptr<Device> device) {
  auto transport = std::make_unique<RdmaTransport>(context, std::move(device));
  BULKHEAD_TRY(transport->open());
  return {std::move(transport)};
}

}  // namespace bulkhead::rdma
