#include "runtime/crash.hpp"

#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "core/base/process_id.hpp"
#include "core/base/signal_name.hpp"
#include "core/base/thread_id.hpp"
#include "core/bootstrap/job.hpp"
#include "core/bootstrap/speak.hpp"
#include "core/config/settings.hpp"
#include "core/report/report_format.hpp"
#include "runtime/stack_trace.hpp"

namespace bulkhead {
namespace {

// For a stack walk that waits for a lock which the crashing thread has broken.
constexpr unsigned seconds_for_a_trace = 10;

struct Crash {
  pid_t process = 0;  // A forked child is not the rank.
  struct sigaction earlier_actions[NSIG] = {};
  std::atomic<pid_t> thread{0};
  int signal = 0;
  bool prints = false;
  bool is_reported = false;
};
constinit Crash crash;

// Only so can a stack overflow be handled.
alignas(16) char crash_stack[256 << 10];

// gfortran's handler prints a stack of its own, and then dies of the signal. Others may mend the
// fault and go on, as Java's does.
bool is_fortran_handler(const struct sigaction& action) {
  Dl_info place{};
  return dladdr(reinterpret_cast<void*>(action.sa_handler), &place) != 0 &&
         std::strstr(place.dli_fname, "libgfortran");
}

void visit_crashed_frame(int depth, const StackFrame& frame) {
  // Every call of abort ends in the same function of the C library, so that is not the place.
  if (!frame.is_in_runtime_library && !std::exchange(crash.is_reported, true)) {
    send_report({.kind = ReportKind::crashed, .value = crash.signal}, frame.text);
  }
  if (crash.prints) speak("rank %d:   #%d %s", job().rank, depth, frame.text);
}

void die_without_trace(int /*signal*/) { die_of_signal(crash.signal); }

void describe_crash(int signal, const siginfo_t& info) {
  crash.signal = signal;
  crash.prints = crash.earlier_actions[signal].sa_handler == SIG_DFL;
  std::signal(SIGALRM, die_without_trace);
  alarm(seconds_for_a_trace);
  char address[40] = "";
  if (info.si_code > 0 && (signal == SIGSEGV || signal == SIGBUS)) {
    std::snprintf(address, sizeof address, " at address 0x%zx",
                  reinterpret_cast<std::uintptr_t>(info.si_addr));
  }
  if (crash.prints) {
    speak("%s crashed with signal %d (SIG%s)%s. Its stack:", Signature().text, signal,
          signal_name(signal), address);
  }
  walk_interrupted_stack(visit_crashed_frame);
  alarm(0);
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  pid_t first = 0;
  if (getpid() == crash.process && crash.thread.compare_exchange_strong(first, own_thread_id())) {
    describe_crash(signal, *info);
  }
  while (first != 0 && first != own_thread_id()) pause();
  if (first != 0) {  // The walk itself has crashed.
    alarm(0);
    die_without_trace(0);
  }
  // Blocked until the handler returns, so that the core shows the program as it was.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  sigaction(signal, &crash.earlier_actions[signal], nullptr);
  syscall(SYS_rt_tgsigqueueinfo, getpid(), own_thread_id(), signal, info);
}

}  // namespace

void catch_crashes() {
  if (!settings().crash_trace || std::exchange(crash.process, getpid()) != 0) return;
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE)) {
    stack = {.ss_sp = crash_stack, .ss_flags = 0, .ss_size = sizeof crash_stack};
    sigaltstack(&stack, nullptr);
  }
  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction& earlier = crash.earlier_actions[signal];
    sigaction(signal, nullptr, &earlier);
    if (earlier.sa_handler == SIG_DFL || is_fortran_handler(earlier)) {
      sigaction(signal, &action, nullptr);
    }
  }
}

}  // namespace bulkhead
