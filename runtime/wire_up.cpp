#include "runtime/wire_up.hpp"

#include <cstring>
#include <optional>

#include "core/bootstrap/job.hpp"
#include "core/config/settings.hpp"
#include "core/config/survival.hpp"
#include "core/engine/engine.hpp"
#include "core/report/trace.hpp"
#include "ft/heartbeat/job_witness.hpp"
#include "runtime/network.hpp"
#include "runtime/transports.hpp"
#include "transports/self/self.hpp"
#include "transports/shm/layout.hpp"

namespace bulkhead {
namespace {

// What a rank publishes through the launcher is this, and then its endpoint address.
struct AddressHead {
  bool has_other_network_than(const AddressHead& other) const {
    return network_namespace != 0 && other.network_namespace != 0 &&
           network_namespace != other.network_namespace;
  }

  SharedSegment::Ticket segment = {};  // From the first rank on each machine.
  std::uint32_t network_namespace = 0;
  std::uint16_t is_apart = 0;  // It cannot use Unix sockets.
  std::uint16_t recovers = job_shows_recovery();
};

Result<AddressHead> read_address(Peer& peer) {
  auto published = published_address(static_cast<int>(peer.name.rank));
  if (!published) return published.status();
  AddressHead head;
  if (published->size() < sizeof head) {
    return fail(MPI_ERR_OTHER, "rank %u on %s runs another version of Bulkhead", peer.name.rank,
                host_name(peer.node));
  }
  std::memcpy(&head, published->data(), sizeof head);
  peer.endpoint_address.assign(published->begin() + sizeof head, published->end());
  if (head.recovers) note_job_shows_recovery();
  return head;
}

Status publish_own_address(const AddressHead& head, bool uses_network) {
  std::vector<std::byte> own_address;
  if (uses_network) BULKHEAD_TRY(open_network(own_address));
  std::vector<std::byte> published(sizeof head);
  std::memcpy(published.data(), &head, sizeof head);
  published.insert(published.end(), own_address.begin(), own_address.end());
  return publish_address(published);
}

// Each endpoint address costs a round trip to the PMIx server, so the first rank on a machine
// fetches them and posts them in the node segment, each after its length. Where they do not fit,
// every rank fetches them.
void share_addresses() {
  std::size_t bytes = 0;
  for (const Peer* peer : all_peers()) bytes += sizeof bytes + peer->endpoint_address.size();
  const NodeOffset block = engine().node_heap.allocate(bytes);
  if (block == 0) return;
  std::byte* at = engine().node.address_of(block);
  for (const Peer* peer : all_peers()) {
    const std::size_t size = peer->endpoint_address.size();
    std::memcpy(at, &size, sizeof size);
    at = std::copy(peer->endpoint_address.begin(), peer->endpoint_address.end(), at + sizeof size);
  }
  engine().node.own_slot().address_table.store(block, std::memory_order_release);
}

bool take_shared_addresses() {
  const NodeOffset block = engine().node.slot(0).address_table.load(std::memory_order_acquire);
  if (block == 0) return false;
  const std::byte* at = engine().node.address_of(block);
  for (Peer* peer : all_peers()) {
    std::size_t size = 0;
    std::memcpy(&size, at, sizeof size);
    at += sizeof size;
    peer->endpoint_address.assign(at, at + size);
    at += size;
  }
  return true;
}

// Gives whether the addresses show that some rank cannot get its machine's segment. In a job that
// spans machines, this is the only way for all to learn that.
Result<bool> fetch_addresses() {
  std::vector<std::optional<AddressHead>> first_on_node(node_count());
  bool one_is_apart = false;
  for (Peer* peer : all_peers()) {
    auto head = read_address(*peer);
    if (!head) return head.status();
    std::optional<AddressHead>& first = first_on_node[peer->node];
    if (!first) first = *head;
    one_is_apart |= head->is_apart || head->has_other_network_than(*first);
  }
  return one_is_apart;
}

class Connector {
 public:
  Result<WireUp> connect() {
    BULKHEAD_TRY(open_segment());
    if (goes_on()) engine().transports.add(make_self_transport());
    if (goes_on() && uses_shm_) BULKHEAD_TRY(add_node_transports());
    if (uses_network_) BULKHEAD_TRY(start_network_from_addresses());
    if (goes_on()) {
      engine().node.own_slot().job_recovers.store(job_shows_recovery());
      BULKHEAD_TRY(engine().service.start(settings().failure_timeout));
    }
    BULKHEAD_TRY(meet_during_wire_up());
    if (goes_on()) BULKHEAD_TRY(check_all_have_joined());
    if (goes_on()) engine().node.withdraw_ticket();
    if (goes_on()) engine().service.meet_neighbours();
    return outcome_;
  }

 private:
  // Otherwise this rank only comes to the remaining meetings.
  bool goes_on() const { return outcome_ == WireUp::done; }

  // A shortage, or a difference in settings, stays an error.
  Status or_stand_apart(Status sharing) {
    if (sharing.code != MPI_ERR_OTHER || count_ == 1) return sharing;
    BULKHEAD_TRACE(startup, "%s", take_cause(sharing.code));
    outcome_ = WireUp::is_apart;
    return {};
  }

  Status open_segment() {
    NodeSegment& node = engine().node;
    const NodeSegment::Shape shape{count_, self().local_rank, self().name.rank,
                                   uses_shm_ ? shm::Layout(count_).area_bytes : 0};
    if (count_ > 1) BULKHEAD_TRY(or_stand_apart(node.open_kill_switch()));
    if (is_first_ && goes_on()) BULKHEAD_TRY(or_stand_apart(node.open(shape, nullptr)));
    AddressHead own{.is_apart = !goes_on()};
    if (is_first_ && goes_on()) own.segment = node.memory().ticket();
    if (spans_machines_) own.network_namespace = own_namespace("net");
    if (is_first_ || uses_network_) BULKHEAD_TRY(publish_own_address(own, uses_network_));
    BULKHEAD_TRY(exchange_addresses());
    if (is_first_ || !goes_on()) return {};

    auto first = read_address(local_peer(0));
    if (!first) return first.status();
    if (first->is_apart) outcome_ = WireUp::other_is_apart;
    if (own.has_other_network_than(*first) && goes_on()) outcome_ = WireUp::is_apart;
    if (!goes_on()) return {};
    const Status opened = node.open(shape, &first->segment);
    return spans_machines_ ? opened : or_stand_apart(opened);
  }

  Status start_network_from_addresses() {
    if (is_first_ && goes_on()) {
      auto one_is_apart = fetch_addresses();
      BULKHEAD_TRY(one_is_apart.status());
      engine().node.own_slot().job_must_regroup.store(*one_is_apart);
      if (!*one_is_apart) look_for_witness();
      share_addresses();
    }
    BULKHEAD_TRY(meet_during_wire_up());
    if (goes_on() && engine().node.slot(0).job_must_regroup.load()) {
      outcome_ = WireUp::other_is_apart;
    }
    if (!goes_on()) return {};
    if (!is_first_ && !take_shared_addresses()) BULKHEAD_TRY(fetch_addresses().status());
    return start_network();
  }

  // A PMIx fence may succeed without a rank that has died. If that was before it took its slot in
  // the node segment, no detector would ever find out.
  Status check_all_have_joined() {
    for (const Peer* peer : engine().peers.local) {
      if (engine().node.slot(peer->local_rank).presence.load() != Presence::absent) continue;
      if (spans_machines_) {
        return fail(MPI_ERR_OTHER, "rank %u was lost while the job was starting", peer->name.rank);
      }
      outcome_ = WireUp::other_is_apart;  // Or dead, which regrouping will show.
    }
    return {};
  }

  const int count_ = static_cast<int>(engine().peers.local.size());
  const bool is_first_ = self().local_rank == 0;
  const bool spans_machines_ = job().size > count_;
  const bool uses_shm_ = settings().allows_shm && count_ > 1;
  const bool uses_network_ = job().size > (uses_shm_ ? count_ : 1);
  WireUp outcome_ = WireUp::done;
};

}  // namespace

Result<WireUp> connect_to_peers() { return Connector().connect(); }

}  // namespace bulkhead
