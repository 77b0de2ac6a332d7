// The BULKHEAD_RECOVERY_ settings, which are the recovery kit's info keys too.
#pragma once

#include <cstdint>
#include <string>

#include "core/base/clock.hpp"

namespace bulkhead {

// Defaults come from the settings table.
struct RecoveryOptions {
  // What memory holds, beside each rank's own checkpoint. With `none`, not even that.
  enum class Memory : std::uint8_t { copies, parity, none };
  enum class DiskWait : std::uint8_t { automatic, on, off };
  static constexpr int automatic = -1;

  bool shrinks{};     // When the spares have run out.
  int spawn_limit{};  // Processes that may be spawned in all.
  bool ignores_late_deaths{};

  Memory memory{};
  int copies{};  // With parity: how many members of a group may be lost.
  int parity_group{};
  Nanoseconds commit_interval{};  // May be `automatic`.
  Nanoseconds time_between_failures{};

  std::string directory;
  std::string local_directory;
  std::string name;  // Of the computation. If empty, its program and arguments name it.
  bool resumes_finished{};
  std::int64_t resume_version{};  // `automatic` for the newest.
  int keep{};                     // `automatic` for all.
  int disk_interval{};            // May be `automatic`.
  int disk_files{};               // May be `automatic`.
  int disk_signal{};
  DiskWait disk_wait{};
};

}  // namespace bulkhead
