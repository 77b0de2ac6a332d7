// The kit's info keys, over the BULKHEAD_RECOVERY_ settings.
#pragma once

#include "core/config/recovery_options.hpp"
#include "mpi/environment/info.hpp"

namespace bulkhead::kit {

struct Options : RecoveryOptions {
  // May throw. `overlaps_by_default` settles `DiskWait::automatic`.
  static Result<Options> parse(const Info& info, bool overlaps_by_default);

  bool uses_disk() const { return !directory.empty(); }

  bool overlaps = false;  // Writes to disk go on while the program computes.
  // The program itself has asked to shrink, and so knows how to take over the data of the dead.
  bool expects_shrink = false;
};

}  // namespace bulkhead::kit
