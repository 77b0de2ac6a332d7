#include "runtime/runtime.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "collectives/collectives.hpp"
#include "collectives/engine_part.hpp"
#include "core/base/descriptor_passing.hpp"
#include "core/base/memory.hpp"
#include "core/base/memory_check.hpp"
#include "core/bootstrap/job.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/settings.hpp"
#include "core/engine/progress.hpp"
#include "core/engine/service.hpp"
#include "core/inject/inject.hpp"
#include "core/p2p/point_to_point.hpp"
#include "core/p2p/receive.hpp"
#include "core/p2p/send.hpp"
#include "core/remote/remote_memory.hpp"
#include "core/report/journal.hpp"
#include "core/report/report.hpp"
#include "core/report/report_format.hpp"
#include "core/staging/gpus.hpp"
#include "ft/finalize.hpp"
#include "ft/heartbeat/heartbeat.hpp"
#include "ft/heartbeat/interjob_detector.hpp"
#include "ft/ulfm.hpp"
#include "runtime/abort.hpp"
#include "runtime/activity.hpp"
#include "runtime/connected_processes.hpp"
#include "runtime/crash.hpp"
#include "runtime/failure_policy.hpp"
#include "runtime/network.hpp"
#include "runtime/start_up.hpp"
#include "runtime/wire_up.hpp"

namespace bulkhead {
namespace {

// What the service thread does for the launcher: timed injections, and reports of this rank's
// state.
struct LauncherTimer final : Timer {
  Nanoseconds on_tick(Nanoseconds now) override {
    activity.tick(now);
    return std::min(injection_tick(now), report_tick(now, describe_waits));
  }

  ActivityReporter activity;
};

// What the runtime holds besides the engine's parts, from one start to its stop.
struct Runtime {
  Ref<Group> job_group;
  Ref<Group> self_group;
  Ref<Communicator> everyone;
  LauncherTimer launcher_timer;
};

// What lasts from one start to the next.
struct RuntimeLifetime {
  // Not an owning pointer, so that a process that exits without finalizing tears nothing down.
  // Atomic, because an abort looks at it before it takes the engine lock.
  std::atomic<Runtime*> running{nullptr};
  int clients = 0;
  std::uint32_t stops = 0;
  bool has_concurrent_clients = false;
  bool is_kept_until_exit = false;
  bool is_forked_child = false;
};
constinit RuntimeLifetime lifetime;

Runtime& runtime() { return *lifetime.running; }

void disown_in_child() {
  lifetime.is_forked_child = true;
  reset_lock_in_child();
  if (engine().node.is_open()) engine().node.close_descriptor();
}

std::size_t reserve_bytes() {
  return (std::size_t{2} << 20) + static_cast<std::size_t>(job().size) * 4096;
}

// Components hear of a death in the order in which they begin to observe, so the order here
// matters.
void build_engine() {
  engine().start(job().id, job().rank, job().node_of_rank, job().hosts);
  for (const int rank : job().ranks_apart) known_node(job().node_of_rank[rank]).is_apart = true;
  engine().add_part<PointToPoint>();
  engine().add_part<staging::Gpus>();
  engine().add_part<ft::Ulfm>();
  engine().add_part<CollectivesPart>();
  engine().add_part<remote::RemoteMemory>();
  engine().add_part<InterJobDetector>();
  engine().add_part<AbortReceiver>();
  engine().add_part<FailurePolicy>();
  lifetime.running = new Runtime;
  runtime().job_group = Group::of({all_peers().begin(), all_peers().end()});
  runtime().self_group = Group::of({&self()});
  runtime().everyone = Communicator::create(runtime().job_group, nullptr,
                                            well_known_range(WellKnownContext::runtime));
}

// Ends what the program abandoned in flight. Nobody else hears of it any more.
void end_abandoned_operations() {
  for (bool again = true; again;) {
    again = false;
    for_each_communicator([](Communicator& comm) { comm.revoke(); });
    while (progress()) again = true;
  }
}

// Undoes as much as `build_runtime` had done. Other ranks may have started although this one could
// not, and must then take it for dead, not for finalized.
void dismantle_runtime(Fate own_fate) {
  {
    const Unlocked unlocked;  // A timer may be waiting for the lock.
    if (runtime_is_up()) stop_timer(runtime().launcher_timer);
    engine().service.stop(own_fate);
  }
  engine().remove_part(FailurePolicy::id);
  engine().remove_part(AbortReceiver::id);
  engine().finalizing.stop();
  if (engine().part<staging::Gpus>()) staging::gpus().stop();
  stop_network(own_fate);
  engine().transports.close();
  engine().remove_part(InterJobDetector::id);
  if (engine().part<PointToPoint>()) p2p().end_transfers();
  engine().control = {};
  engine().remove_part(EnginePart::ulfm);
  end_abandoned_operations();
  delete lifetime.running.exchange(nullptr);
  engine().remove_part(EnginePart::collectives);
  engine().remove_part(EnginePart::remote_memory);
  engine().remove_part(EnginePart::gpus);
  engine().remove_part(EnginePart::point_to_point);
  engine().stop();
  stop_offering_descriptors();
  ++lifetime.stops;
}

Status build_runtime() {
  BULKHEAD_TRY(begin_wire_up());
  if (!set_reserve_aside(reserve_bytes())) {
    return fail(MPI_ERR_NO_MEM, "no memory for the recovery reserve");
  }
  for (;;) {
    build_engine();
    auto outcome = connect_to_peers();
    BULKHEAD_TRY(outcome.status());
    if (*outcome == WireUp::done) break;
    dismantle_runtime(Fate::departed);
    BULKHEAD_TRY(regroup_job(*outcome == WireUp::is_apart));
  }
  end_wire_up();

  engine().part<FailurePolicy>()->start();
  start_judging_nodes();
  engine().node.count_cores();
  check_large_allocations(engine().node.size());
  BULKHEAD_TRY(arm_injection());
  catch_crashes();
  runtime().launcher_timer.activity.start();
  start_timer(runtime().launcher_timer);
  return {};
}

Status start_runtime() {
  prepare_cheap_locking();
  if (lifetime.stops == 0) pthread_atfork(nullptr, nullptr, disown_in_child);
  Status status;
  try {
    status = build_runtime();
  } catch (const std::bad_alloc&) {
    status = fail(MPI_ERR_NO_MEM, "not enough memory to start");
  }
  if (status.ok()) return {};
  report_failed_wire_up();
  dismantle_runtime(Fate::dead);
  return status;
}

bool is_lowest_survivor() {
  const auto lower = runtime().job_group->members().first(job().rank);
  return std::all_of(lower.begin(), lower.end(), [](const Peer* peer) { return peer->dead(); });
}

void stop_runtime() {
  if (lifetime.is_forked_child || engine().finalizing.complaint()) return;
  journal("finalizing");
  // From here on, a process that has left may look dead.
  engine().part<FailurePolicy>()->stop_observing();
  if (auto* heartbeat = engine().part<Heartbeat>()) heartbeat->enter_finalize();
  const Peer* missing = agree_to_leave(*runtime().everyone);
  if (missing && missing->fate != Fate::departed) end_job_unless_it_recovers(*missing);
  if (!engine().finalizing.complaint()) interjob_detector().finalize();
  if (const char* complaint = engine().finalizing.complaint()) {
    // The runtime stays up, so that the program can exit with its own status, and that is a death.
    return speak("%s is finalizing, but %s. It leaves as a failed rank", Signature().text,
                 complaint);
  }
  if (journal_is_open && is_lowest_survivor()) collect_journal_at_exit();
  wait_until([] { return engine().control.all_sent() && engine().transports.drained(); });
  report_finalized();
  dismantle_runtime(Fate::departed);
}

// Runs after the program's own exit handlers, and its clients' destructors, which may still
// finalize.
[[gnu::destructor(200)]] void leave_at_exit() {
  if (!runtime_is_up() || lifetime.is_forked_child) return;
  if (lifetime.clients == 0 && this_thread.depth == 0) {
    const EngineLock lock;
    this_thread.call = "exit";
    stop_runtime();
  }
  if (!runtime_is_up()) return;
  send_report({.kind = ReportKind::exiting});
  const Unlocked unlocked;
  engine().service.park();
}

}  // namespace

Status acquire_runtime(bool concurrent) {
  if (!runtime_is_up()) BULKHEAD_TRY(start_runtime());
  ++lifetime.clients;
  lifetime.has_concurrent_clients = lifetime.has_concurrent_clients || concurrent;
  expect_concurrent_calls(lifetime.has_concurrent_clients);
  engine().finalizing.has_concurrent_waits = lifetime.has_concurrent_clients;
  return {};
}

void release_runtime() {
  if (--lifetime.clients > 0 || lifetime.is_kept_until_exit) return;
  stop_runtime();
  lifetime.has_concurrent_clients = false;
  expect_concurrent_calls(true);
}

void keep_runtime_until_exit() { lifetime.is_kept_until_exit = true; }
bool runtime_is_up() { return lifetime.running != nullptr; }
Group& job_group() { return *runtime().job_group; }
// Spawned jobs, and tools that a rank starts, inherit the setting.
int job_spares() { return job().spawned || job().size == 1 ? 0 : settings().spares; }
Group& self_group() { return *runtime().self_group; }

ContextRange well_known_range(WellKnownContext which) {
  constexpr auto per_start = static_cast<std::uint32_t>(WellKnownContext::count);
  return ContextRange::well_known(job().id,
                                  lifetime.stops * per_start + static_cast<std::uint32_t>(which));
}

}  // namespace bulkhead
