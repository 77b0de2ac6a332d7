// The table of the processes that this one knows.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/list.hpp"
#include "core/base/status.hpp"

namespace bulkhead {

class Link;
struct PeerTraffic;

struct ProcessName {
  std::uint32_t job = 0;
  std::uint32_t rank = 0;

  std::uint64_t packed() const { return std::uint64_t{job} << 32 | rank; }
  static ProcessName unpack(std::uint64_t bits) {
    return {static_cast<std::uint32_t>(bits >> 32), static_cast<std::uint32_t>(bits)};
  }
  auto operator<=>(const ProcessName&) const = default;
};

enum class Fate : std::uint8_t {
  alive,
  dead,
  departed,  // It finalized and left. Not a failure.
};

enum class DeathCause : std::uint8_t {
  ended,    // A kernel or the launcher saw the process end.
  silence,  // It said nothing for the failure timeout.
  hearsay,  // Another process said so.
};

// A record lives, at one address, until the engine stops.
struct Peer {
  ProcessName name;
  // Both are made on first use, and are null again once the peer is cut off.
  Link* link = nullptr;
  PeerTraffic* traffic = nullptr;
  Fate fate = Fate::alive;
  DeathCause cause = DeathCause::ended;
  bool reported = false;    // Its death or departure is known, though perhaps not yet handled.
  bool cut_off = false;     // Its link is closed for good.
  bool shown = false;       // The program has been told of this death.
  bool dealt_with = false;  // By a recovery call.
  int node = 0;             // Index for `host_name`; equal for processes of one machine.
  int local_rank = -1;      // In our node segment, or -1 if it does not share that.
  Nanoseconds noticed_at = 0;
  std::vector<std::byte> endpoint_address;  // How to reach it over a network; see `address_field`.

  bool alive() const { return fate == Fate::alive; }
  bool dead() const { return fate == Fate::dead; }
};

struct KnownNode {
  std::string host;
  // Its one process shares no memory with the host's others, of whatever job.
  bool is_apart = false;
};

struct PeerTable {
  PeerTable() = default;
  PeerTable(std::uint32_t job, int own_rank, std::span<const int> node_of_rank,
            std::vector<std::string> host_names);

  Peer* own = nullptr;
  std::vector<Peer*> local;  // By local rank.
  std::vector<Peer*> all;
  std::vector<Peer> own_job;
  std::unordered_map<std::uint64_t, Peer> other_jobs;
  std::vector<decltype(other_jobs)::node_type> retired;
  std::vector<std::unique_ptr<KnownNode>> nodes;  // So that a name keeps its address.
};

Peer& self();
Peer* find_peer(ProcessName name);
Peer& local_peer(int local_rank);
// Enters a process of another job. Gives the existing record if there is one. May throw.
Peer& add_peer(ProcessName name, const KnownNode& node,
               std::span<const std::byte> endpoint_address);
// Frees the name of another job's process that was only presumed gone, for a new record. May throw.
void retire_name(const Peer& peer);
// In order of entry: first this job's ranks. Adding a peer invalidates the span.
std::span<Peer* const> all_peers();

KnownNode& known_node(int node);
const char* host_name(int node);
int node_count();

}  // namespace bulkhead
