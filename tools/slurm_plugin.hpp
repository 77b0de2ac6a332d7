// Whether srun can load a plugin for --mpi. `srun --mpi=list` does not tell: it also names a plugin
// whose own library is missing.
#pragma once

#include "tools/command_output.hpp"

namespace bulkhead {

class SlurmPluginProbe {
 public:
  // It starts nothing. srun gives up for these two flags, but only after it has loaded the plugin.
  explicit SlurmPluginProbe(const std::string& plugin)
      : said_(command_output("srun --mpi=" + plugin +
                             " --relative=0 --nodelist=none true 2>&1 </dev/null")
                  .text) {}

  // Neither holds if srun is missing, or has no configuration.
  bool is_refused() const { return said_.find("--mpi=list") != std::string::npos; }
  bool is_loaded() const { return !is_refused() && said_.find("--relative") != std::string::npos; }

 private:
  std::string said_;
};

}  // namespace bulkhead
