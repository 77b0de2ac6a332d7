#include "runtime/network.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/engine/lookout.hpp"
#include "core/launch/job.hpp"
#include "core/launch/settings.hpp"
#include "core/launch/spawn.hpp"
#include "runtime/heartbeat.hpp"
#include "transports/tcp/tcp.hpp"
#include "transports/ucx/ucx.hpp"

namespace bulkhead {
namespace {

struct Network {
  Interfaces interfaces;
  BoundSocket heartbeat_port;
  // In order of preference. The engine owns them, and the heartbeat, from `start_network` on.
  std::vector<std::unique_ptr<NetworkTransport>> opened;
  std::vector<NetworkTransport*> started;
  Heartbeat* heartbeat = nullptr;
  std::string why_no_rdma;
};

// A plain pointer, so that a process that exits without finalizing tears nothing down.
constinit Network* network = nullptr;

bool job_spans_machines() {
  const std::vector<int>& nodes = job().node_of_rank;
  return std::count(nodes.begin(), nodes.end(), nodes.front()) != std::ssize(nodes);
}

void on_link_lost(Peer& peer, Loss loss) {
  if (peer.board_index >= 0) {
    // An end shows on the board before the sockets close. If it lives, this ends it. Both ends see
    // a connection close, and then the higher goes.
    if (loss != Loss::closed || self().name < peer.name) report_death(peer, DeathCause::hearsay);
  } else if (peer.name.job != self().name.job) {
    report_death(peer, loss == Loss::unreachable ? DeathCause::silence : DeathCause::ended);
  } else if (network && network->heartbeat) {
    network->heartbeat->on_link_lost(peer, loss);
  }
}

Status add_key(std::vector<std::byte>& card) {
  Key key{};
  if (getrandom(key.data(), sizeof key, 0) != sizeof key) {
    return fail(MPI_ERR_OTHER, "The system gives no random bytes for a key: %s.", strerror(errno));
  }
  add_card_section(card, CardSection::key, bytes_of(key));
  return {};
}

// Where TCP is allowed too, UCX is worth loading only for RDMA.
Status open_ucx_if_useful(const NetworkContext& context, std::vector<std::byte>& card) {
  const bool optional = settings().allows_tcp;
  if (!settings().allows_ucx || (optional && !(job_spans_machines() && has_rdma_device()))) {
    return {};
  }
  auto ucx = open_ucx(context, optional, card);
  if (ucx) {
    network->opened.push_back(std::move(*ucx));
  } else if (optional) {
    network->why_no_rdma = take_cause(ucx.status().code);
  }
  return optional ? Status{} : ucx.status();
}

bool has_ucx(const Peer& peer) { return !card_section(peer.card, CardSection::ucx_worker).empty(); }

// One rank speaks for the job: the first that has the hardware and cannot use it.
void warn_of_unused_rdma() {
  if (network->why_no_rdma.empty()) return;
  const auto earlier = all_peers().first(self().name.rank);
  if (!std::all_of(earlier.begin(), earlier.end(), [](Peer* peer) { return has_ucx(*peer); })) {
    return;
  }
  network_warning(
      "This host has RDMA hardware, but uses TCP, which is slower. %s "
      "BULKHEAD_TRANSPORTS=shm,tcp silences this.",
      network->why_no_rdma.c_str());
}

Status check_all_are_reached() {
  for (const Peer* peer : all_peers()) {
    if (peer == &self() || (peer->node == self().node && settings().allows_shm)) continue;
    const auto reaches = [&](const auto& transport) { return transport->reaches(*peer); };
    if (std::any_of(network->opened.begin(), network->opened.end(), reaches)) continue;
    return fail(MPI_ERR_OTHER,
                "No transport reaches rank %u on %s. BULKHEAD_TRANSPORTS must allow tcp or ucx, "
                "and the same on both hosts.",
                peer->name.rank, host_name(peer->node));
  }
  return {};
}

}  // namespace

Status open_network(std::vector<std::byte>& own_card) {
  network = new Network;
  const auto choose = [](bool one_machine) {
    return Interfaces::choose(settings().interfaces, settings().excluded_interfaces, one_machine);
  };
  auto interfaces = choose(!job_spans_machines() && !spawns_may_be_remote());
  if (!interfaces && !job_spans_machines()) interfaces = choose(true);
  if (!interfaces) return interfaces.status();
  network->interfaces = std::move(*interfaces);
  network->interfaces.add_to_card(own_card);
  BULKHEAD_TRY(add_key(own_card));

  auto sentry = Sentry::create();
  if (!sentry) return sentry.status();
  const NetworkContext context{*sentry, on_link_lost};
  BULKHEAD_TRY(open_ucx_if_useful(context, own_card));
  if (settings().allows_tcp) {
    auto tcp = open_tcp(context, network->interfaces, own_card);
    if (!tcp) return tcp.status();
    network->opened.push_back(std::move(*tcp));
  }
  if (!job_spans_machines()) return {};
  auto port = network->interfaces.open_port(SOCK_DGRAM);
  if (!port) return port.status();
  add_card_port(own_card, CardSection::heartbeat_port, port->port);
  network->heartbeat_port = std::move(*port);
  return {};
}

Status start_network() {
  BULKHEAD_TRY(check_all_are_reached());
  warn_of_unused_rdma();
  start_lookout();
  for (auto& transport : network->opened) {
    network->started.push_back(transport.get());
    add_transport(std::move(transport));
  }
  if (!job_spans_machines()) return {};
  auto heartbeat =
      std::make_unique<Heartbeat>(std::move(network->heartbeat_port), network->interfaces);
  BULKHEAD_TRY(heartbeat->start());
  network->heartbeat = heartbeat.get();
  add_transport(std::move(heartbeat));
  return {};
}

const Interfaces& network_interfaces() { return network->interfaces; }

void stop_network() {
  if (!network) return;
  stop_lookout();
  if (network->heartbeat) network->heartbeat->begin_leaving();
  for (NetworkTransport* transport : network->started) transport->say_goodbye();
  if (network->heartbeat) network->heartbeat->leave();
  delete std::exchange(network, nullptr);
}

}  // namespace bulkhead
