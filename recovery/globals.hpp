// What the kit keeps for the whole process: signal handlers take no argument, and the rest outlasts
// the computation that it is about.
#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>

#include "core/base/clock.hpp"
#include "core/base/futex.hpp"
#include "recovery/derived.hpp"
#include "recovery/erasure_code.hpp"
#include "recovery/late_deaths.hpp"

namespace bulkhead::kit {

class Run;

struct Globals {
  // How often recovery_disk_signal, and the launcher's signal to save, have come.
  std::atomic<std::uint32_t> disk_signals{0};
  std::atomic<std::uint32_t> save_requests{0};
  FutexWord writer_wakeup{0};

  Run* run = nullptr;  // While MPIX_Recovery_run is in progress.
  Lineage last_lineage = stand_in_lineage;
  FreedHandles freed_handles;
  std::optional<IsaL> isa_l;  // From the first use.

  std::map<std::pair<std::string, std::string>, Count> finished_runs;  // By directory and name.
  LateDeaths late_deaths;
  const Nanoseconds loaded_at = wall_now();  // Tells this process from others with its pid.
};
extern Globals globals;

}  // namespace bulkhead::kit
