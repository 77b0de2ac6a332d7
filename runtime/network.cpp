#include "runtime/network.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/memory.hpp"
#include "core/bootstrap/job.hpp"
#include "core/config/settings.hpp"
#include "core/config/survival.hpp"
#include "core/engine/engine.hpp"
#include "core/report/trace.hpp"
#include "ft/detector/witness_folder.hpp"
#include "ft/heartbeat/heartbeat.hpp"
#include "ft/heartbeat/interjob_detector.hpp"
#include "ft/heartbeat/job_witness.hpp"
#include "ft/heartbeat/standing_connections.hpp"
#include "runtime/spawn.hpp"
#include "runtime/transports.hpp"

namespace bulkhead {
namespace {

struct Network final : Component {
  static constexpr EnginePart id = EnginePart::network;

  Interfaces interfaces;
  // `start_network` hands these two over, to the heartbeat and to the engine.
  BoundSocket heartbeat_port;
  NetworkTransports transports;
  std::optional<StandingConnections> standing_connections;
  std::string witness_path;  // Empty if the job has none.
};

bool job_spans_machines() {
  const std::vector<int>& nodes = job().node_of_rank;
  return std::count(nodes.begin(), nodes.end(), nodes.front()) != std::ssize(nodes);
}

// Passes a lost link to the detector that is responsible for its peer.
void on_link_lost(Peer& peer, Loss loss) {
  constexpr const char* how[] = {"closed in order", "was reset", "was refused", "failed"};
  BULKHEAD_TRACE(connection, "the connection to rank %u %s", peer.name.rank,
                 how[static_cast<int>(loss)]);
  if (peer.local_rank >= 0) {
    // A death shows in the node segment before the sockets close. So the peer is either known to be
    // dead, or lives and is ended by this report. If both ends see the loss, only the higher goes.
    const bool both_see_it = loss == Loss::ended || loss == Loss::closed;
    if (!both_see_it || self().name < peer.name) report_death(peer, DeathCause::hearsay);
  } else if (peer.name.job != self().name.job) {
    interjob_detector().on_link_lost(peer, loss);
  } else if (auto* heartbeat = engine().part<Heartbeat>()) {
    heartbeat->on_link_lost(peer, loss);
  }
}

Result<Interfaces> choose_interfaces() {
  const auto choose = [](bool one_machine) {
    return Interfaces::choose(settings().interfaces, settings().excluded_interfaces, one_machine);
  };
  auto interfaces = choose(!job_spans_machines() && !spawns_may_be_remote());
  const std::vector<std::string>& hosts = job().hosts;
  const bool has_one_host = std::ranges::count(hosts, hosts.front()) == std::ssize(hosts);
  if (!interfaces && has_one_host) interfaces = choose(true);
  return interfaces;
}

Status add_key(std::vector<std::byte>& own_address) {
  Key key{};
  if (getrandom(key.data(), sizeof key, 0) != sizeof key) {
    return fail(MPI_ERR_OTHER, "The system gives no random bytes for a key: %s.", strerror(errno));
  }
  add_address_field(own_address, AddressField::key, bytes_of(key));
  return {};
}

Status prepare_heartbeat(Network& network, std::vector<std::byte>& own_address) {
  auto port = network.interfaces.open_port(SOCK_DGRAM);
  if (!port) return port.status();
  add_address_port(own_address, AddressField::heartbeat_port, port->port);
  network.heartbeat_port = std::move(*port);
  auto witness_path = make_witness_if_useful(own_address);
  if (!witness_path) return witness_path.status();
  network.witness_path = std::move(*witness_path);
  return {};
}

Status start_heartbeat(Network& network) {
  std::optional<Witness> witness = witness_of_job();
  if (witness) network.witness_path = witness->path();
  auto& heartbeat =
      engine().add_part<Heartbeat>(std::move(network.heartbeat_port), network.interfaces,
                                   std::move(witness), sight_of_own_node());
  const Status started = heartbeat.start();
  if (started.ok()) return heartbeat.check_datagrams_pass();
  engine().remove_part(Heartbeat::id);
  return started;
}

bool prefers_rdma(const Peer* peer) { return use_rdma_transport(*peer, *peer); }

// One rank speaks for the job: the first that has the hardware and cannot use it.
void warn_of_unused_rdma(const NetworkTransports& transports) {
  if (transports.why_no_rdma.empty() || prefers_rdma(&self())) return;
  if (!std::ranges::all_of(all_peers().first(self().name.rank), prefers_rdma)) return;
  network_warning(
      "This host has RDMA hardware, but uses TCP, which is slower. %s "
      "BULKHEAD_TRANSPORTS=shm,tcp silences this.",
      transports.why_no_rdma.c_str());
}

Status check_all_are_reached(const NetworkTransports& transports) {
  for (const Peer* peer : all_peers()) {
    if (peer == &self() || (peer->node == self().node && settings().allows_shm)) continue;
    const auto reaches = [&](const auto& transport) { return transport->reaches(*peer); };
    if (std::ranges::any_of(transports.opened, reaches)) continue;
    return fail(
        MPI_ERR_OTHER,
        "No transport reaches rank %u on %s. BULKHEAD_TRANSPORTS must allow tcp, ucx or ofi, "
        "and the same on both hosts.",
        peer->name.rank, host_name(peer->node));
  }
  return {};
}

}  // namespace

Status open_network(std::vector<std::byte>& own_address) {
  auto& network = engine().add_part<Network>();
  auto interfaces = choose_interfaces();
  if (!interfaces) return interfaces.status();
  network.interfaces = std::move(*interfaces);
  network.interfaces.add_to_address(own_address);
  BULKHEAD_TRY(add_key(own_address));

  auto wakeup = WakeupThread::create();
  if (!wakeup) return wakeup.status();
  auto transports =
      open_network_transports({*wakeup, network.interfaces, on_link_lost, heartbeats_pass},
                              !job_spans_machines(), own_address);
  if (!transports) return transports.status();
  network.transports = std::move(*transports);
  return job_spans_machines() ? prepare_heartbeat(network, own_address) : Status{};
}

Status start_network() {
  Network& network = *engine().part<Network>();
  BULKHEAD_TRY(check_all_are_reached(network.transports));
  warn_of_unused_rdma(network.transports);
  engine().service.async_progress.start();
  for (auto& transport : network.transports.opened) engine().transports.add(std::move(transport));
  return job_spans_machines() ? start_heartbeat(network) : Status{};
}

void start_judging_nodes() {
  auto* heartbeat = engine().part<Heartbeat>();
  if (!heartbeat) return;
  heartbeat->start_judging();
  if (settings().quorum != Quorum::automatic || !job_can_recover() || prefers_rdma(&self()) ||
      job().hosts.size() > StandingConnections::most_nodes) {
    return;
  }
  const ReserveScope reserve;
  engine().part<Network>()->standing_connections.emplace();
}

Status open_network_late() {
  if (!allows_network_transport()) {
    return fail(MPI_ERR_OTHER,
                "other jobs are reached over tcp, ucx or ofi, and BULKHEAD_TRANSPORTS allows none");
  }
  if (!self().endpoint_address.empty()) return {};
  stop_network(Fate::departed);  // An earlier try may have failed.
  std::vector<std::byte> own_address;
  BULKHEAD_TRY(open_network(own_address));
  BULKHEAD_TRY(start_network());
  self().endpoint_address = std::move(own_address);
  return {};
}

const Interfaces& network_interfaces() { return engine().part<Network>()->interfaces; }

void discard_witness() {
  if (auto* network = engine().part<Network>())
    remove_witness_folder(network->witness_path.c_str());
}

void stop_network(Fate own_fate) {
  const auto* network = engine().part<Network>();
  if (!network) return;
  const bool departs = own_fate == Fate::departed;
  auto* heartbeat = departs ? engine().part<Heartbeat>() : nullptr;
  engine().service.async_progress.stop();
  if (heartbeat) heartbeat->begin_leaving();
  if (departs) {
    for (const auto& transport : engine().transports.all()) transport->say_goodbye();
  }
  if (heartbeat) {
    heartbeat->leave();
  } else if (!network->witness_path.empty()) {
    Witness(network->witness_path).remove();
  }
  engine().remove_part(Heartbeat::id);
  engine().remove_part(Network::id);
}

}  // namespace bulkhead
