#include "recovery/store.hpp"

#include "core/report/journal.hpp"
#include "recovery/globals.hpp"
#include "recovery/signals.hpp"

namespace bulkhead::kit {

Store::Store(Membership& membership, const Options& options)
    : membership_(membership),
      options_(options),
      homes_(membership, options),
      archive_(membership, homes_, options) {
  if (options_.uses_disk()) catch_checkpoint_signals(options_.disk_signal);
  signals_served_ = signals();
}

Status Store::open(Communicator& all) {
  return options_.uses_disk() ? archive_.open(all) : Status{};
}

std::uint32_t Store::signals() const {
  return (options_.disk_signal != 0 ? globals.disk_signals.load(std::memory_order_relaxed) : 0) +
         (options_.uses_disk() ? globals.save_requests.load() : 0);
}

Status Store::check_spread() const {
  if (spread_for_ == membership_.inner().context()) return {};
  return fail(MPI_ERR_OTHER, "MPIX_Recovery_restore or MPIX_Recovery_commit must come first");
}

void Store::settle_on_current() {
  spread_for_ = membership_.inner().context();
  knows_history_ = true;
}

void Store::keep_current_ready() {
  if (options_.uses_disk()) archive_.keep_ready(current_);
}

// For the report. Only rank 0 records it.
void Store::journal_version(const char* kind, Nanoseconds start, bool uses_disk) const {
  if (!journal_is_open || membership_.inner().rank() != 0) return;
  journal(kind, {monotonic_now() - start, current_.version, uses_disk});
}

}  // namespace bulkhead::kit
