// Which CPUs each rank gets.
#pragma once

#include <hwloc.h>

#include "tools/launcher/options.hpp"

namespace bulkhead {

// This machine, as far as our own affinity allows.
class Topology {
 public:
  Topology();
  Topology(const Topology&) = delete;
  Topology& operator=(const Topology&) = delete;
  ~Topology() { hwloc_topology_destroy(topology_); }

  hwloc_topology_t get() const { return topology_; }
  int cores() const;

  // None if the rank is to stay unbound.
  std::optional<cpu_set_t> cpus_for(int rank, int ranks, Binding binding, int cores_per_rank) const;

 private:
  hwloc_topology_t topology_ = nullptr;
};

// How many of what `binding` names this machine has.
int objects_here(Binding binding);

std::string cpu_list(const cpu_set_t& cpus);

}  // namespace bulkhead
