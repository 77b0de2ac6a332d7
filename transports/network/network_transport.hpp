// What the transports between machines have in common.
#pragma once

#include "core/engine/transport.hpp"
#include "transports/network/interfaces.hpp"
#include "transports/network/stall.hpp"
#include "transports/network/wakeup_thread.hpp"

namespace bulkhead {

enum class Loss : std::uint8_t {
  ended,        // Closed in order, with no goodbye. Only a dead process does that.
  closed,       // Reset by the peer's kernel, by a peer that has fenced us, or by a firewall.
  refused,      // By the peer's kernel, or by a firewall on the way.
  unreachable,  // The way to the peer failed.
};

// What the runtime gives a network transport as it opens it.
struct NetworkContext {
  Ref<WakeupThread> wakeup;
  Interfaces interfaces;
  // The link will carry nothing more. It stays busy until a detector declares one end dead.
  void (*on_loss)(Peer& peer, Loss loss) = nullptr;
  // False while the detector misses some node, or this one has no quorum.
  bool (*heartbeats_pass)() = nullptr;
  AddressField field{};        // The transport's own, in every endpoint address.
  bool only_for_rdma = false;  // Fail to open unless it can use RDMA hardware.
  // The TCP transport, which is open beside any other for side channels, and whether the settings
  // also let it carry messages.
  Transport* sockets = nullptr;
  bool may_use_sockets = true;
};

class NetworkTransport : public Transport {
 public:
  explicit NetworkTransport(NetworkContext context) : context(std::move(context)) {}

  bool reaches(const Peer& peer) const override {
    return &peer != &self() && !address_field(peer.endpoint_address, context.field).empty();
  }
  void stay_awake() override { context.wakeup->disarm(); }
  void on_check(Nanoseconds now) override;

  const NetworkContext context;

 private:
  virtual void end_stalled_connections(const StallCheck& check) = 0;

  Nanoseconds checked_at_ = 0;
  bool heartbeats_passed_ = true;
};

// Whether the first network transport that both have is of `TransportKind::rdma`.
bool use_rdma_transport(const Peer& one, const Peer& other);

// Prints "bulkhead: rank R on HOST: TEXT". From any thread, and without allocating.
[[gnu::cold, gnu::format(printf, 1, 2)]] void network_warning(const char* format, ...);

}  // namespace bulkhead
