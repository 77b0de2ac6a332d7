#include "recovery/commit_schedule.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace bulkhead::kit {
namespace {

// A signal waits about this long for its commit.
constexpr double longest_silence = second;
// A few calls say little about the rest, so their number grows by stages.
constexpr double most_growth = 8;
constexpr double most_calls = 1e9;

// Young's formula. The first commit is due at once, since its cost is not known.
double best_interval(Nanoseconds commit_cost, Nanoseconds time_between_failures) {
  return std::sqrt(2 * static_cast<double>(commit_cost) *
                   static_cast<double>(time_between_failures));
}

}  // namespace

void CommitSchedule::reset(Nanoseconds now) {
  calls_ = 0;
  calls_between_conferring_ = 1;
  conferred_at_ = checkpoint_at_ = now;
}

void CommitSchedule::note_commit(Nanoseconds began, Nanoseconds ended) {
  commit_cost_ = ended - began;
  conferred_at_ += commit_cost_;
  checkpoint_at_ = ended;
}

CommitSchedule::Times CommitSchedule::own_times(Nanoseconds now) const {
  return {now - conferred_at_, now - checkpoint_at_, commit_cost_};
}

bool CommitSchedule::is_due(const Times& all, const RecoveryOptions& options, Nanoseconds now) {
  const double interval = options.commit_interval == RecoveryOptions::automatic
                              ? best_interval(all.commit_cost, options.time_between_failures)
                              : static_cast<double>(options.commit_interval);
  const double left = interval - static_cast<double>(all.since_checkpoint);
  const double growth = std::min(left > 0 ? left : interval, longest_silence) /
                        static_cast<double>(std::max<Nanoseconds>(all.since_conferring, 1));
  const double calls =
      static_cast<double>(std::exchange(calls_, 0)) * std::min(growth, most_growth);
  calls_between_conferring_ = 1 + static_cast<Count>(std::min(calls, most_calls));
  conferred_at_ = now;
  return left <= 0;
}

}  // namespace bulkhead::kit
