#include "core/engine/peer.hpp"

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "core/engine/internal.hpp"

namespace bulkhead {
namespace {

struct PeerTable {
  std::vector<Peer> own_job;
  std::unordered_map<std::uint64_t, Peer> other_jobs;
  std::vector<decltype(other_jobs)::node_type> retired;
  std::vector<Peer*> all;
  std::vector<std::unique_ptr<std::string>> hosts;  // So that a name keeps its address.
};

constinit PeerTable* peer_table = nullptr;
constinit Peer* own_record = nullptr;

int node_named(const std::string& host) {
  auto& hosts = peer_table->hosts;
  for (std::size_t node = 0; node < hosts.size(); ++node) {
    if (*hosts[node] == host) return static_cast<int>(node);
  }
  hosts.push_back(std::make_unique<std::string>(host));
  return static_cast<int>(hosts.size()) - 1;
}

}  // namespace

Peer& self() { return *own_record; }

Peer* find_peer(ProcessName name) {
  if (name.job == self().name.job) {
    return name.rank < peer_table->own_job.size() ? &peer_table->own_job[name.rank] : nullptr;
  }
  const auto found = peer_table->other_jobs.find(name.packed());
  return found == peer_table->other_jobs.end() ? nullptr : &found->second;
}

Peer& add_peer(ProcessName name, const std::string& host, std::span<const std::byte> card) {
  if (Peer* known = find_peer(name)) return *known;
  auto& all = peer_table->all;
  if (all.size() == all.capacity()) all.reserve(all.size() * 2);
  make_room_at_door(all.capacity());
  Peer record;
  record.name = name;
  record.node = node_named(host);
  record.card.assign(card.begin(), card.end());
  Peer& peer = peer_table->other_jobs.emplace(name.packed(), std::move(record)).first->second;
  all.push_back(&peer);
  return peer;
}

void retire_name(const Peer& peer) {
  auto& place = peer_table->retired.emplace_back();
  place = peer_table->other_jobs.extract(peer.name.packed());
}

std::span<Peer* const> all_peers() {
  return peer_table ? std::span<Peer* const>(peer_table->all) : std::span<Peer* const>();
}
const char* host_name(int node) { return peer_table->hosts[node]->c_str(); }
int node_count() { return static_cast<int>(peer_table->hosts.size()); }

void open_peer_table(std::uint32_t job, int own_rank, std::span<const int> node_of_rank,
                     std::vector<std::string> hosts) {
  auto table = std::make_unique<PeerTable>();
  table->own_job.resize(node_of_rank.size());
  table->all.reserve(node_of_rank.size());
  for (std::uint32_t rank = 0; rank < node_of_rank.size(); ++rank) {
    Peer& peer = table->own_job[rank];
    peer.name = {job, rank};
    peer.node = node_of_rank[rank];
    table->all.push_back(&peer);
  }
  for (std::string& host : hosts)
    table->hosts.push_back(std::make_unique<std::string>(std::move(host)));
  reset_door(node_of_rank.size());
  own_record = &table->own_job[own_rank];
  peer_table = table.release();
}

void close_peer_table() {
  reset_door(0);
  own_record = nullptr;
  delete std::exchange(peer_table, nullptr);
}

}  // namespace bulkhead
