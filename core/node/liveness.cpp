#include "core/node/liveness.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "core/bootstrap/job.hpp"
#include "core/config/silence.hpp"
#include "core/report/report.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {
namespace {

bool has_ended(const RankSlot& slot) {
  return slot.vanished.load() || slot.presence.load() == Presence::left || slot.has_died();
}

enum class Excuse : std::uint8_t { none, uncertain, valid };

// It waits for a core or a disk, sits in a debugger, or dumps core. A wait for a page that another
// process serves, as under FUSE or userfaultfd, looks like any other sleep.
Excuse excuse_for_silence(const RankSlot& slot, const ThreadFolder& thread) {
  const char state = thread.state();
  if (state == 'R' || state == 'D' || state == 't') return Excuse::valid;
  // With no state to go by, a rank that was stopped at work would be excused for ever.
  if (state == 'T' || state == state_unknown) return Excuse::none;
  if (thread.is_dumping_core()) return Excuse::valid;
  if (!slot.service_works.load(std::memory_order_relaxed)) return Excuse::none;
  const std::optional<bool> is_frozen = thread.is_frozen();
  if (!is_frozen) return Excuse::uncertain;
  return *is_frozen ? Excuse::none : Excuse::valid;
}

// If that rank is stopped, its watcher ends the wait.
bool await_exchange(const RankSlot& slot, FolderExchange stage) {
  const timespec nap{0, 200'000};
  while (slot.folder_exchange.load() < stage && !has_ended(slot)) nanosleep(&nap, nullptr);
  return !has_ended(slot);
}

}  // namespace

void LivenessWatch::exchange_thread_folders() {
  bool all_are_visible = true;
  for (int rank = 0; rank < node_.size(); ++rank) all_are_visible &= node_.pid_of(rank) != 0;
  if (all_are_visible || node_.size() == 1) return;

  RankSlot& own = node_.own_slot();
  const Descriptor folder = own.service_thread.open();
  if (folder) {
    if (auto ticket = offer_descriptor(folder.get())) own.folder_ticket = *ticket;
  }
  own.folder_exchange.store(FolderExchange::offered);
  // On a large machine the folders would take much of what the limit leaves to the program.
  if (node_.size() > 64) raise_descriptor_limit();
  for (int steps = 1; steps < node_.size(); ++steps) {
    const RankSlot& slot = node_.slot(successor(steps));
    while (node_.pid_of(successor(steps)) == 0 && await_exchange(slot, FolderExchange::offered)) {
      const int fetched = fetch_descriptor(slot.folder_ticket, second);
      if (fetched < 0 && errno == ETIMEDOUT) continue;
      if (fetched < 0 && errno == EMFILE && raise_descriptor_limit()) continue;
      folders_[steps - 1] = Descriptor(fetched);
      break;
    }
    folder_count_.store(steps);
  }
  own.folder_exchange.store(FolderExchange::fetched);
  for (int steps = 1; steps < node_.size(); ++steps) {
    await_exchange(node_.slot(successor(steps)), FolderExchange::fetched);
  }
  withdraw_descriptor(folder.get());
}

ThreadFolder LivenessWatch::service_thread_of(int rank) const {
  if (node_.pid_of(rank) != 0) return node_.slot(rank).service_thread;
  const int steps = (rank - node_.own_rank() + node_.size()) % node_.size();
  return steps <= folder_count_.load() ? ThreadFolder(folders_[steps - 1]) : ThreadFolder();
}

FutexWatch LivenessWatch::announce_ends() const {
  for (int steps = 1; steps < node_.size(); ++steps) {
    const RankSlot& slot = node_.slot(successor(steps));
    if (slot.presence.load() == Presence::absent) break;
    const std::uint32_t seen = slot.liveness_word().load();
    if (!has_ended(slot)) return {&slot.liveness_word(), seen};
    node_.announce_end(successor(steps));
  }
  return {};
}

void LivenessWatch::on_tick(Nanoseconds elapsed, Nanoseconds period) {
  auto& own = node_.own_slot().heartbeat;
  own.store(own.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);

  // A silent process watches nobody, so its successor is ours too.
  for (int steps = 1; steps < node_.size(); ++steps) {
    const RankSlot& slot = node_.slot(successor(steps));
    if (slot.presence.load() == Presence::absent) return;
    if (has_ended(slot)) {
      node_.announce_end(successor(steps));
      continue;
    }
    Record& record = records_[successor(steps)];
    const std::uint32_t beats = slot.heartbeat.load(std::memory_order_relaxed);
    if (std::exchange(record.last_heartbeat, beats) != beats) {
      record.silent_for = 0;
      return;
    }
    record.silent_for += std::min(elapsed, 2 * period);
    if (record.silent_for > 3 * period) examine(successor(steps), record);
  }
}

void LivenessWatch::examine(int rank, Record& record) {
  RankSlot& slot = node_.slot(rank);
  // Where the kernel keeps no robust list, as under some emulators, this is the only sign.
  if (const int pid = node_.pid_of(rank); pid != 0 && kill(pid, 0) != 0 && errno == ESRCH) {
    slot.vanished.store(true);
    return node_.announce_end(rank);
  }
  Excuse excuse = Excuse::none;
  const bool could_look =
      spare_.lend_to([&] { excuse = excuse_for_silence(slot, service_thread_of(rank)); });
  if (excuse == Excuse::valid) record.silent_for = 0;
  const Nanoseconds limit = could_look && excuse == Excuse::none
                                ? silence_limit()
                                : timeouts_in_a_pause * settings().failure_timeout;
  if (limit == 0 || record.silent_for < limit) return;
  if (!slot.silenced.exchange(true)) {
    BULKHEAD_TRACE(failure, "killing rank %u for its silence", slot.job_rank);
    report_silent(job().id, slot.job_rank);
  }
  node_.kill(rank);
}

}  // namespace bulkhead
