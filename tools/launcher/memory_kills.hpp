// Tells a kill by the kernel for lack of memory from any other SIGKILL. The kernel only counts
// those, for each control group, so a death is matched with a recent rise of that count.
#pragma once

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "core/base/resource_limits.hpp"
#include "tools/launcher/system.hpp"

namespace bulkhead {

class MemoryKills {
 public:
  // Forgets old kills, which have hit other processes of the group.
  void prepare(Poller& poller) {
    if (monotonic_now() >= next_look_) {
      explained_ = std::max(explained_, std::exchange(at_last_look_, kills_for_memory()));
      next_look_ = monotonic_now() + longest_death;
    }
    poller.wake_by(next_look_);
  }

  // Each kill explains one death. A shell passes the signal on as an exit status.
  bool explain(int wait_status) {
    const bool was_killed = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL
                                                     : WEXITSTATUS(wait_status) == 128 + SIGKILL;
    if (!was_killed || kills_for_memory() <= explained_) return false;
    ++explained_;
    return true;
  }

 private:
  // Freeing a large process's memory takes a while.
  static constexpr Nanoseconds longest_death = 15 * second;

  Count explained_ = kills_for_memory();
  Count at_last_look_ = explained_;
  Nanoseconds next_look_ = monotonic_now() + longest_death;
};

}  // namespace bulkhead
