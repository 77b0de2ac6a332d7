// Stands in for the library's files that use threads, the kernel or the launcher. The linker also
// sends the library's calls of the __wrap_ functions' namesakes here.
#include <cstdarg>
#include <cstdio>

#include "core/base/futex.hpp"
#include "core/base/thread_state.hpp"
#include "core/engine/hold_timer.hpp"
#include "core/inject/inject.hpp"
#include "core/report/abort.hpp"
#include "core/report/journal.hpp"
#include "core/report/report.hpp"
#include "core/report/trace.hpp"
#include "mpi/foreign/services.hpp"
#include "runtime/abort.hpp"
#include "runtime/connected_processes.hpp"
#include "runtime/failure_policy.hpp"
#include "tests/simulation/engine/job.hpp"

namespace bulkhead {

using sim::Event;
using sim::process;
using sim::violation;

// The clock, and sleeping.

extern "C" int __wrap_clock_gettime(clockid_t /*clock*/, timespec* time) {
  sim::job().tick();
  sim::job().now += stores_in_transit;  // Which the library would wait out in a loop.
  *time = {sim::job().now / second, sim::job().now % second};
  return 0;
}

extern "C" int __wrap_sched_yield() {
  process().sleep(
      sim::job().random.pick({microsecond, millisecond, 4 * millisecond, 12 * millisecond}));
  return 0;
}

void futex_wait(FutexWatch watch, Nanoseconds timeout) {
  if (*watch.word != watch.seen) return;
  process().awaited_futex = watch.word;
  process().sleep(timeout);
  process().awaited_futex = nullptr;
}

void futex_ring(FutexWord& word) {
  ++word;
  for (sim::Process& each : sim::job().processes) {
    if (each.awaited_futex == &word) each.wake(sim::job().now);
  }
}

// A process has one thread, which also acts as the service thread while the program computes.

constinit thread_local ThreadState this_thread;
static constinit lock_detail::InsideFlag nobodys_flag;
constinit std::atomic<lock_detail::InsideFlag*> lock_detail::bias{&nobodys_flag};
void lock_detail::acquire_mutex() { this_thread.holds_mutex = true; }
void lock_detail::release_mutex() { this_thread.holds_mutex = false; }
// So that a wait yields at once, and does not spin.
bool lock_is_wanted() { return true; }
void relieve_service_thread() {}
bool service_is_in_charge() { return false; }
void start_timer(Timer& /*timer*/) {}
void stop_timer(Timer& /*timer*/) {}
void wake_service_thread() {}
void wake_service_thread_of(const Peer& /*peer*/) {}
Status start_library_thread(pthread_t& /*thread*/, const char* /*name*/, void* (* /*body*/)(void*),
                            void* /*argument*/) {
  return {MPI_ERR_NO_MEM};
}
void HoldTimer::close() {}
ThreadFolder::ThreadFolder(int /*pid*/, int /*tid*/) {}
bool ThreadFolder::name_begins(std::string_view /*prefix*/) const { return false; }

// The named points are where a death is most likely to matter.

constinit std::atomic<std::uint8_t> call_watchers;
bool injection::watches_points = true;
void injection::visit_call(const char* /*name*/, void* /*return_address*/) noexcept {}
bool injection::has_event_at(Point /*point*/) noexcept { return false; }
void injection::visit_point(Point /*point*/) noexcept {
  process().die_with_odds(sim::job().faults.point_death_odds, Event::death_at_named_point);
  process().step();
}

// There is no launcher, and no other job.

void journal(const char* /*kind*/, std::initializer_list<std::int64_t> /*numbers*/,
             std::initializer_list<std::string_view> /*texts*/) {}
void report_death_shown(std::uint32_t /*job*/, std::uint32_t /*rank*/) {}
void report_death_dealt_with(std::uint32_t /*job*/, std::uint32_t /*rank*/) {}
void report_death_noticed(std::uint32_t /*job*/, std::uint32_t rank, int /*pid*/, bool /*silence*/,
                          bool /*speaker*/) {
  sim::record("handles the death of", rank);
  if (sim::job().processes[rank].state == sim::Process::State::running) {
    violation("false error: rank %u is taken for dead", rank);
  }
}
void note_recovery_call() {}

constinit Tracing tracing;
void write_trace(TraceTopic /*topic*/, const char* format, ...) noexcept {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  sim::print_trace(text);
}

Result<Bytes> gather_addresses(Communicator& /*comm*/) { violation("there is another job"); }
Status spread_bytes(Communicator& /*comm*/, Bytes& /*bytes*/, int /*root*/) {
  violation("there is another job");
}

Result<Ref<Group>> admit_group(std::span<const std::byte> /*addresses*/) {
  violation("there is another job");
}
void connect_processes(const Group& /*group*/) { violation("there is another job"); }

void stop_as_failed(const char* format, ...) {
  if (!sim::has(sim::job().were_refused_memory, process().rank)) violation("it ends: %s", format);
  process().end(sim::Process::State::dead);
}
void abort_job(int /*code*/, const char* format, ...) { violation("it aborts: %s", format); }
void abort_processes(std::span<const std::uint64_t> /*names*/, int /*code*/, const char* format,
                     ...) {
  violation("it aborts: %s", format);
}

}  // namespace bulkhead

// No front end for another MPI's binaries is loaded.
const bulkhead::foreign::Services bulkhead_services = [] {
  static bulkhead::foreign::LatePlace none{};
  bulkhead::foreign::Services services{};
  services.late_place = [] { return &none; };
  return services;
}();
