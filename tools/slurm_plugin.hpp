// Whether srun can load a plugin for --mpi. `srun --mpi=list` does not tell: it also names a plugin
// whose own library is missing.
#pragma once

#include "tools/command_output.hpp"

namespace bulkhead {

class SlurmPluginProbe {
 public:
  // A trial run loads the plugin and submits nothing. With a partition that does not exist, the
  // controller answers without planning a job. A refusal does not wait for the controller.
  explicit SlurmPluginProbe(const std::string& plugin)
      : output_(command_output("timeout --foreground -s KILL 10 srun --mpi=" + plugin +
                               " --test-only --partition=bulkhead-probe true 2>&1 </dev/null")) {}

  // Neither holds if srun is missing, has no configuration or does not answer.
  bool is_refused() const { return says("--mpi=list"); }
  bool is_loaded() const { return output_.succeeded || says("allocation failure"); }

 private:
  bool says(const char* words) const { return output_.text.find(words) != std::string::npos; }

  CommandOutput output_;
};

}  // namespace bulkhead
