// simulate-engine SCHEDULES FIRST-SEED [--trace]: runs the whole engine under so many seeded
// schedules. It stops at the first violation. docs/testing.md says what is simulated and checked.
#include <sys/time.h>

#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "core/config/settings.hpp"
#include "core/config/words.hpp"
#include "core/report/trace.hpp"
#include "mpi/entry/globals.hpp"
#include "tests/simulation/engine/buffer.hpp"
#include "tests/simulation/engine/collectives.hpp"
#include "tests/simulation/engine/constructors.hpp"
#include "tests/simulation/engine/memory.hpp"
#include "tests/simulation/engine/outcomes.hpp"
#include "tests/simulation/engine/program.hpp"
#include "tests/simulation/engine/runtime.hpp"

namespace bulkhead::sim {
namespace {

// From so many schedules on, each kind of event must have happened.
constexpr std::int64_t schedules_to_cover_all = 8000;
constexpr int seconds_for_a_schedule = 20;  // Of CPU time, for a loop that the clock cannot see.

void on_fatal_signal(int signal) {
  if (signal != SIGVTALRM) violation("crash: %s", strsignal(signal));
  static std::uint64_t last_seed = UINT64_MAX;
  if (std::exchange(last_seed, current_seed) == current_seed) violation("hang: an endless loop");
}

void catch_fatal_signals() {
  static char stack[256 << 10];
  const stack_t own_stack{stack, 0, sizeof stack};
  sigaltstack(&own_stack, nullptr);
  struct sigaction action {};
  action.sa_handler = on_fatal_signal;
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGVTALRM}) {
    sigaction(signal, &action, nullptr);
  }
  const itimerval period{{seconds_for_a_schedule, 0}, {seconds_for_a_schedule, 0}};
  setitimer(ITIMER_VIRTUAL, &period, nullptr);
}

void make_what_all_schedules_use() {
  clearenv();
  setenv("BULKHEAD_INITIAL_ERRHANDLER", "mpi_errors_return", 1);
  BULKHEAD_INVARIANT(load_settings().ok());
  entry::globals.client_count = 1;
  make_gapped_type();
  make_user_operation();
  make_hints();
  copy_present_handles();
}

std::uint64_t run_schedule(std::uint64_t seed) {
  current_seed = seed;
  begin_schedule_memory();
  // Never destroyed, like the state of a killed process.
  const Job& job = *new Job(seed);
  outcomes = new Outcomes;
  prepare_job();
  running_job->run(run_program);
  outcomes->check_agreement();
  check_released_buffers();
  const std::uint64_t digest = job.digest;
  end_schedule_memory();
  return digest;
}

int simulate(std::int64_t schedules, std::uint64_t first_seed) {
  catch_fatal_signals();
  make_what_all_schedules_use();
  std::uint64_t digest = 0;
  for (std::int64_t index = 0; index < schedules; ++index)
    digest += run_schedule(first_seed + index);

  const double seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
  std::printf("%" PRId64 " schedules from seed %" PRIu64
              " in %.1f s of CPU time, digest %016" PRIx64 "\n",
              schedules, first_seed, seconds, digest);
  int status = 0;
  for (const EventCount& event : event_counts) {
    const bool is_missed = event.count == 0 && schedules >= schedules_to_cover_all;
    std::printf("%12" PRIu64 " %s%s\n", event.count, event.name,
                is_missed ? ": never happened" : "");
    status |= is_missed;
  }
  return status;
}

}  // namespace
}  // namespace bulkhead::sim

int main(int argc, char** argv) {
  static const void* const no_library = nullptr;  // So no call looks for a GPU's driver.
  bulkhead::gpu::discovery.successor = &no_library;
  const auto number = [&](int index) {
    return index < argc ? bulkhead::parse_integer(argv[index]).value_or(-1) : -1;
  };
  const bool is_traced = argc == 4 && std::strcmp(argv[3], "--trace") == 0;
  if (number(1) < 1 || number(2) < 0 || argc != 3 + is_traced) {
    std::fprintf(stderr, "usage: simulate-engine SCHEDULES FIRST-SEED [--trace]\n");
    return 2;
  }
  if (is_traced) bulkhead::tracing.topics = UINT32_MAX;
  return bulkhead::sim::simulate(number(1), number(2));
}
