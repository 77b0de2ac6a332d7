#include "core/report/abort.hpp"

#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <new>

#include "core/base/thread_id.hpp"
#include "core/bootstrap/job.hpp"
#include "core/bootstrap/launcher.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/settings.hpp"
#include "core/report/report_format.hpp"

namespace bulkhead {
namespace {

constexpr unsigned patience_seconds = 2;

constinit struct {
  std::atomic<pid_t> thread{0};
  std::atomic<int> exit_status{1};
} aborting;

[[noreturn]] void leave_now(int /*signal*/ = 0) { _exit(aborting.exit_status); }

[[noreturn]] void wait_for_the_end() {
  for (;;) pause();
}

// To a rank that the abort has not reached yet, our end would look like a failure to recover from.
[[noreturn]] void leave_with_the_others() {
  const timespec grace{0, 500 * millisecond};
  if (job().size > 1) nanosleep(&grace, nullptr);
  leave_now();
}

// Returns only to the first caller.
void claim_abort(int code) {
  pid_t first = 0;
  if (!aborting.thread.compare_exchange_strong(first, own_thread_id())) {
    if (first == own_thread_id()) leave_now();
    wait_for_the_end();
  }
  aborting.exit_status = abort_exit_status(code);
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);
}

// What follows may block on a lock, a full pipe or a launcher that does not answer.
void limit_next_step() {
  std::signal(SIGALRM, leave_now);
  sigset_t timer;
  sigemptyset(&timer);
  sigaddset(&timer, SIGALRM);
  pthread_sigmask(SIG_UNBLOCK, &timer, nullptr);
  alarm(patience_seconds);
}

// Skips a stream that another thread holds: that thread may never let go.
void flush_standard_streams() {
  for (FILE* stream : {stdout, stderr}) {
    if (ftrylockfile(stream) != 0) continue;
    std::fflush(stream);
    funlockfile(stream);
  }
}

struct DebuggingAids {
  bool trace = false;
  Nanoseconds delay = 0;
};

DebuggingAids debugging_aids() {
  try {
    return {settings().abort_trace, settings().abort_delay};
  } catch (const std::bad_alloc&) {  // Only if the settings were never read before.
    return {};
  }
}

void print_stack_trace() {
  void* frames[64];
  backtrace_symbols_fd(frames, backtrace(frames, std::size(frames)), STDERR_FILENO);
}

void wait_for_debugger(Nanoseconds delay) {
  alarm(0);
  speak("%s is waiting for a debugger: gdb -p %d", Signature().text, getpid());
  if (delay == Settings::unlimited) wait_for_the_end();
  timespec left{delay / second, delay % second};
  while (nanosleep(&left, &left) != 0) {
  }
}

}  // namespace

void run_abort(const Abort& abort, const char* format, va_list arguments) {
  const int code = abort.code;
  const bool whole_job = abort.whole_job;
  claim_abort(code);
  char message[1536];
  const int start = std::snprintf(message, sizeof message, "%s: ", Signature().text);
  std::vsnprintf(message + start, sizeof message - start, format, arguments);

  limit_next_step();
  flush_standard_streams();
  // mpiexec prints only the first of the aborts that race to end the job.
  const DebuggingAids aids = debugging_aids();
  const bool print_here = !whole_job || !has_mpiexec() || aids.trace || aids.delay != 0;
  if (print_here) speak("%s", message);
  if (aids.trace) print_stack_trace();
  if (aids.delay != 0) wait_for_debugger(aids.delay);

  limit_next_step();
  const bool reported = send_report(
      {.kind = whole_job ? ReportKind::abort_job : ReportKind::abort_self, .value = code},
      print_here ? "" : message);
  if (!reported && !print_here) speak("%s", message);
  const bool has_spread = abort.spread && abort.spread(abort);
  if (!whole_job) leave_now();
  if (reported) wait_for_the_end();
  limit_next_step();
  // Slurm would kill the step, which then has no way to end with 0.
  const bool ends_unaided = has_spread && aborting.exit_status == 0 && launcher_is_slurm();
  if (!ends_unaided) ask_launcher_to_abort(aborting.exit_status, message, leave_with_the_others);
  leave_with_the_others();
}

void stop_as_failed(const char* format, ...) {
  send_report({.kind = ReportKind::stopped});
  va_list arguments;
  va_start(arguments, format);
  run_abort({}, format, arguments);
}

void obey_abort(int code, bool whole_job) {
  claim_abort(code);
  limit_next_step();
  flush_standard_streams();
  send_report({.kind = whole_job ? ReportKind::abort_job : ReportKind::abort_self, .value = code});
  if (whole_job) leave_with_the_others();
  leave_now();
}

}  // namespace bulkhead
