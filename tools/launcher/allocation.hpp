// The Slurm allocation that mpiexec runs in.
#pragma once

#include <cstdint>

#include "tools/launcher/hosts.hpp"

namespace bulkhead {

// A heterogeneous allocation has several of these, and any other has one.
class SlurmComponent {
 public:
  // -1: the only one.
  explicit SlurmComponent(int group) : group_(group) {}

  int group() const { return group_; }
  std::int64_t nodes() const;
  std::int64_t tasks() const;
  std::int64_t cpus() const;
  // With each one's tasks as its slots. It asks scontrol.
  std::vector<Host> hosts() const;
  // From the variable of that name.
  std::vector<std::int64_t> for_each_node(const char* name) const;

 private:
  std::string value(const char* name) const;

  int group_;
};

bool in_slurm_allocation();
std::vector<SlurmComponent> slurm_components();

// The allocation is one node, we run within it, and our children would have all that srun's tasks
// would.
bool holds_whole_allocation();

// Slurm's variables describe the allocation as it began. This takes the nodes that it has lost
// since out of ours, which srun reads too, and gives their names.
std::vector<std::string> forget_lost_nodes();

}  // namespace bulkhead
