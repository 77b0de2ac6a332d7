#include "core/engine/peer.hpp"

#include "core/engine/engine.hpp"

namespace bulkhead {
namespace {

// Collectives need all members to agree on which of them share a node.
int number_of_node(const KnownNode& wanted) {
  for (int node = 0; node < node_count() && !wanted.is_apart; ++node) {
    if (known_node(node).host == wanted.host && !known_node(node).is_apart) return node;
  }
  engine().peers.nodes.push_back(std::make_unique<KnownNode>(wanted));
  return node_count() - 1;
}

}  // namespace

PeerTable::PeerTable(std::uint32_t job, int own_rank, std::span<const int> node_of_rank,
                     std::vector<std::string> host_names)
    : own_job(node_of_rank.size()) {
  all.reserve(own_job.size());
  for (std::uint32_t rank = 0; rank < own_job.size(); ++rank) {
    Peer& peer = *all.emplace_back(&own_job[rank]);
    peer.name = {job, rank};
    peer.node = node_of_rank[rank];
    if (peer.node != node_of_rank[own_rank]) continue;
    peer.local_rank = static_cast<int>(local.size());
    local.push_back(&peer);
  }
  for (std::string& host : host_names) {
    nodes.push_back(std::make_unique<KnownNode>(KnownNode{std::move(host)}));
  }
  own = &own_job[own_rank];
}

Peer& self() { return *engine().peers.own; }

Peer* find_peer(ProcessName name) {
  PeerTable& table = engine().peers;
  if (name.job == self().name.job) {
    return name.rank < table.own_job.size() ? &table.own_job[name.rank] : nullptr;
  }
  const auto found = table.other_jobs.find(name.packed());
  return found == table.other_jobs.end() ? nullptr : &found->second;
}

Peer& local_peer(int local_rank) { return *engine().peers.local[local_rank]; }

Peer& add_peer(ProcessName name, const KnownNode& node,
               std::span<const std::byte> endpoint_address) {
  if (Peer* known = find_peer(name)) return *known;
  PeerTable& table = engine().peers;
  if (table.all.size() == table.all.capacity()) table.all.reserve(table.all.size() * 2);
  engine().failures.make_room(table.all.capacity());
  Peer record;
  record.name = name;
  record.node = number_of_node(node);
  record.endpoint_address.assign(endpoint_address.begin(), endpoint_address.end());
  Peer& peer = table.other_jobs.emplace(name.packed(), std::move(record)).first->second;
  table.all.push_back(&peer);
  return peer;
}

void retire_name(const Peer& peer) {
  auto& place = engine().peers.retired.emplace_back();
  place = engine().peers.other_jobs.extract(peer.name.packed());
}

std::span<Peer* const> all_peers() { return engine().peers.all; }

KnownNode& known_node(int node) { return *engine().peers.nodes[node]; }

const char* host_name(int node) { return known_node(node).host.c_str(); }

int node_count() { return static_cast<int>(engine().peers.nodes.size()); }

}  // namespace bulkhead
