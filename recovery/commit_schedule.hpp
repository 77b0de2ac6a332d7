// When a commit is due. It does no I/O.
//
// Clocks differ, so the ranks must confer to decide alike. They do so only after a number of calls
// on which they have agreed, and which they choose to take about a second.
#pragma once

#include "core/base/clock.hpp"
#include "core/base/status.hpp"
#include "core/config/recovery_options.hpp"

namespace bulkhead::kit {

class CommitSchedule {
 public:
  // The ranks combine each by its maximum.
  struct Times {
    Nanoseconds since_conferring = 0;
    Nanoseconds since_checkpoint = 0;
    Nanoseconds commit_cost = 0;
  };

  // All ranks call these at the same points.
  // At the start, and after a repair or a restore.
  void reset(Nanoseconds now);
  void note_commit(Nanoseconds began, Nanoseconds ended);
  // Counts a call, and tells whether the ranks are to confer in it.
  bool is_time_to_confer() { return ++calls_ >= calls_between_conferring_; }
  Times own_times(Nanoseconds now) const;
  bool is_due(const Times& all, const RecoveryOptions& options, Nanoseconds now);

 private:
  Count calls_ = 0;
  Count calls_between_conferring_ = 1;
  Nanoseconds conferred_at_ = 0;
  Nanoseconds checkpoint_at_ = 0;
  Nanoseconds commit_cost_ = 0;
};

}  // namespace bulkhead::kit
