#include "recovery/signals.hpp"

#include <cerrno>
#include <csignal>

#include "core/config/launch_variables.hpp"
#include "core/config/settings.hpp"
#include "core/config/words.hpp"
#include "recovery/globals.hpp"

namespace bulkhead::kit {
namespace {

void on_disk_signal(int /*number*/) {
  globals.disk_signals.fetch_add(1, std::memory_order_relaxed);
}

void on_save_signal(int /*number*/) {
  const int error = errno;
  ++globals.save_requests;
  futex_ring(globals.writer_wakeup);
  errno = error;
}

void take_over(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  if (number != 0) sigaction(number, &action, nullptr);
}

}  // namespace

int save_signal() {
  const char* text = std::getenv(save_signal_variable);
  const std::int64_t number = parse_integer(text ? text : "").value_or(0);
  return number > 0 && number < NSIG ? static_cast<int>(number) : 0;
}

void catch_checkpoint_signals(int disk_signal) {
  take_over(disk_signal, on_disk_signal);
  take_over(save_signal(), on_save_signal);  // Last: if both are one signal, it serves for both.
}

void outlive_checkpoint_signals() {
  for (const int number : {SIGUSR1, SIGUSR2, settings().recovery.disk_signal}) {
    struct sigaction present {};
    if (number != 0 && sigaction(number, nullptr, &present) == 0 && present.sa_handler == SIG_DFL) {
      take_over(number, [](int) {});
    }
  }
}

}  // namespace bulkhead::kit
