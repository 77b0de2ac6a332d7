// Wire-up through PMIx or PMI-2. A program with no launcher is a job of one.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/base/status.hpp"

namespace bulkhead {

struct Job {
  std::uint32_t id = 0;  // The same on all ranks, and different for each job.
  int rank = 0;
  int size = 1;
  int app_number = 0;
  int universe_size = 1;
  bool spawned = false;            // Started by MPI_Comm_spawn.
  std::vector<int> node_of_rank;   // Index into `hosts`.
  std::vector<std::string> hosts;  // One comes again for each rank that `regroup_job` set apart.
  std::vector<int> ranks_apart;
  // The nodes as the launcher gave them, before any rank was set apart.
  std::vector<int> machine_of_rank;
  int machines = 1;
};

// Valid from `connect_to_launcher` on. Before that, a job of one.
const Job& job();

// All ranks go through these in this order, and may do so again after the runtime has stopped.
Status connect_to_launcher();
Status locate_ranks();  // Fills in the job's nodes. It may wait for the other ranks.
Status publish_address(std::span<const std::byte> address);  // Optional: a rank may have none.
Status exchange_addresses();
Result<std::vector<std::byte>> published_address(int rank);  // Only of a rank that published one.
// Optional, for all ranks or none: returns once all have called it.
Status meet_during_wire_up();
// Optional, for all ranks or none, straight after a meeting: each that `is_apart` from its
// machine's other ranks becomes a node of its own. Then the wire-up starts over at
// `publish_address`.
Status regroup_job(bool is_apart);
void disconnect_from_launcher();

}  // namespace bulkhead
