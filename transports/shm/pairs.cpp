#include "transports/shm/pairs.hpp"

#include <algorithm>

#include "transports/shm/pair_link.hpp"

namespace bulkhead {
namespace shm {
namespace {

class PairTransport final : public Transport {
 public:
  explicit PairTransport(NetworkContext context) : context_(std::move(context)) {}

  // Hosts that only share a name cannot hand each other memory, and so turn to TCP.
  std::span<const std::byte> address() const override { return bytes_of(host_hash_); }
  bool reaches(const Peer& peer) const override {
    return peer.name.job != self().name.job &&
           std::ranges::equal(address_field(peer.endpoint_address, context_.field), address());
  }
  std::unique_ptr<Link> make_link(Peer& peer) override {
    return std::make_unique<PairLink>(links_, peer);
  }

  bool poll() override {
    bool happened = false;
    for (PairLink& link : links_.active) happened |= link.progress();
    return happened;
  }
  bool prepare_to_sleep() override {
    bool is_idle = true;
    for (PairLink& link : links_.active) is_idle &= link.prepare_to_sleep();
    return is_idle;
  }

 private:
  const NetworkContext context_;
  const std::uint64_t host_hash_ =
      proof_of({}, std::as_bytes(std::span(std::string_view(host_name(self().node)))));
  PairLinks links_{context_};
};

}  // namespace
}  // namespace shm

std::unique_ptr<Transport> open_shm_pairs(const NetworkContext& context) {
  return std::make_unique<shm::PairTransport>(context);
}

}  // namespace bulkhead
