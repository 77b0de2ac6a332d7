#include "recovery/disk_writer.hpp"

#include <sched.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>

#include "core/base/library_thread.hpp"
#include "core/base/memory.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/engine/progress.hpp"
#include "core/engine/tasks.hpp"
#include "core/engine/wait.hpp"
#include "core/report/report.hpp"
#include "core/report/report_format.hpp"
#include "recovery/globals.hpp"
#include "recovery/signals.hpp"

namespace bulkhead::kit {
namespace {

void report_about_run(ReportKind kind, std::uint64_t run, Count version) {
  char name[24];
  std::snprintf(name, sizeof name, "%016" PRIx64, run);
  send_report({.kind = kind, .value = static_cast<int>(std::min<Count>(version, INT32_MAX))}, name);
}

template <class Step>
bool succeeds(Step step) try {
  return step();
} catch (const std::bad_alloc&) {
  speak("%s: there is no memory to write a checkpoint", Signature().text);
  return false;
}

}  // namespace

bool DiskWriter::start_thread() {
  if (has_thread_ || stopping_) return has_thread_;
  const auto body = [](void* self) -> void* {
    static_cast<DiskWriter*>(self)->work();
    return nullptr;
  };
  const Status started = start_library_thread(thread_, "bulkhead-save", body, this);
  if (!started.ok())
    speak("%s: to write checkpoints: %s", Signature().text, take_cause(started.code));
  return has_thread_ = started.ok();
}

void DiskWriter::take_requests(std::uint64_t run) {
  if (takes_requests_ || save_signal() == 0 || !start_thread()) return;
  run_ = run;
  takes_requests_ = true;
  report_about_run(ReportKind::saves_on_signal, run_, 0);
}

void DiskWriter::stop() {
  wait();
  if (!std::exchange(has_thread_, false)) return;
  stopping_ = true;
  futex_ring(globals.writer_wakeup);
  const Unlocked unlocked;
  pthread_join(thread_, nullptr);
  // Or the launcher would wait for this run's answer.
  if (std::exchange(takes_requests_, false)) report_about_run(ReportKind::saved, run_, 0);
}

void DiskWriter::fill(Slot& slot, Communicator& comm, Save save, Stage stage) {
  const ReserveScope reserve;
  slot.save = std::move(save);
  slot.succeeded = false;
  slot.vote = make<Vote>();
  slot.vote->listener = &slot;
  slot.vote->open(comm, AgreementSeries::library);
  if (start_thread()) {
    slot.stage = stage;
    futex_ring(globals.writer_wakeup);
    return;
  }
  slot.vote->listener = nullptr;
  std::exchange(slot.vote, nullptr)->contribute(0);
}

void DiskWriter::start(Communicator& comm, Save save) {
  fill(started_, comm, std::move(save), Stage::writing);
}

void DiskWriter::keep_ready(Communicator& comm, Save save) {
  fill(held_ready_, comm, std::move(save), Stage::ready);
}

void DiskWriter::set_newest(Count version, bool is_leader, bool is_saved) {
  is_leader_ = is_leader;
  if (is_saved) saved_ = version;
  newest_ = version;
  if (takes_requests_) futex_ring(globals.writer_wakeup);
}

// It does not wait for the vote, since other members may not have had the signal.
void DiskWriter::withdraw() {
  newest_ = -1;
  Slot& slot = held_ready_;
  Stage expected = Stage::ready;
  const bool is_unwritten = slot.stage.compare_exchange_strong(expected, Stage::empty);
  wait_until([&] {
    const Stage stage = slot.stage;
    return stage == Stage::empty || stage == Stage::voted || stage == Stage::ended;
  });
  slot.stage = Stage::empty;
  const Ref<Vote> vote = std::exchange(slot.vote, nullptr);
  if (!vote) return;
  vote->listener = nullptr;
  if (is_unwritten && vote->in_flight()) vote->contribute(0);
}

void DiskWriter::wait() {
  withdraw();
  wait_until([&] { return started_.stage == Stage::empty || started_.stage == Stage::ended; });
  started_.stage = Stage::empty;
  started_.vote = nullptr;
  saved_ = -1;  // A restore may go back, and give the same number to another version.
}

void DiskWriter::on_check(Nanoseconds /*now*/) {
  for (Slot* slot : {&started_, &held_ready_}) {
    if (slot->stage == Stage::ended) note_activity();
    if (slot->stage != Stage::written) continue;
    slot->stage = Stage::voted;
    slot->vote->contribute(slot->succeeded ? 1 : 0);
    note_activity();
  }
}

void DiskWriter::Slot::on_complete(Request& /*request*/) {
  succeeded = vote->is_unanimous();
  stage = Stage::decided;
  futex_ring(globals.writer_wakeup);
}

void DiskWriter::work() {
  // Waking it then does not take a core from a rank that is still in the commit.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
  if (const int number = save_signal()) {  // The program may have blocked it in all its threads.
    sigset_t own_signal;
    sigemptyset(&own_signal);
    sigaddset(&own_signal, number);
    pthread_sigmask(SIG_UNBLOCK, &own_signal, nullptr);
  }
  for (;;) {
    const std::uint32_t rung = globals.writer_wakeup.load();
    if (stopping_) return;
    advance(started_);
    answer_launcher();
    // An older version must be published first, or the newer one would remove its files.
    const Stage older = started_.stage;
    Stage expected = Stage::ready;
    if ((older == Stage::empty || older == Stage::ended) && globals.save_requests != answered_) {
      held_ready_.stage.compare_exchange_strong(expected, Stage::writing);
    }
    advance(held_ready_);
    answer_launcher();
    futex_wait({&globals.writer_wakeup, rung}, 3600 * second);
  }
}

void DiskWriter::advance(Slot& slot) {
  const Stage stage = slot.stage;
  if (stage != Stage::writing && stage != Stage::decided) return;
  const Save& save = slot.save;
  if (stage == Stage::writing) {
    slot.succeeded = succeeds(save.write);
  } else {
    if (save.conclude) slot.succeeded = succeeds([&] { return save.conclude(slot.succeeded); });
    if (slot.succeeded && save.is_shared) saved_ = save.version;
  }
  slot.stage = stage == Stage::writing ? Stage::written : Stage::ended;
  request_checks();
  request_progress();
}

void DiskWriter::answer_launcher() {
  const std::uint32_t requests = globals.save_requests;
  const Count version = newest_;
  if (requests == answered_ || version < 0 || version != saved_) return;
  answered_ = requests;
  if (is_leader_) report_about_run(ReportKind::saved, run_, version);
}

}  // namespace bulkhead::kit
