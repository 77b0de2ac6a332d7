#include "transports/ucx/log.hpp"

#include <array>
#include <cstdio>
#include <cstring>
#include <mutex>

#include "core/config/settings.hpp"
#include "core/report/abort.hpp"
#include "transports/network/network_transport.hpp"
#include "transports/rdma/buffer_pool.hpp"
#include "transports/ucx/library.hpp"

namespace bulkhead::ucx {
namespace {

// UCX repeats some messages in each round of progress.
constexpr int most_printed = 16;
// To pin its first buffers. Beyond these it is in a loop that has no other end.
constexpr int most_tries = 200;

struct HeldLine {
  Nanoseconds at = 0;  // 0 if there is none.
  char text[400] = {};
};

// UCX's handlers take no argument, and run on any thread.
constinit struct {
  std::mutex mutex;
  bool is_installed = false;
  std::array<HeldLine, 4> held;
  int printed = 0;
  Nanoseconds peer_lost_at = 0;
  std::atomic<pthread_t> silenced{};
  bool has_named_locked_memory = false;
  std::atomic<bool> is_starting = false;
  std::atomic<int> pinning_failures = 0;  // While it is starting.
} error_log;

Nanoseconds time_to_verdict() { return std::max(settings().failure_timeout * 6 / 5, second); }

void print(const char* text) {
  if (error_log.printed++ < most_printed) network_warning("UCX says: %s", text);
}

void print_held_until(Nanoseconds time) {
  const std::lock_guard lock(error_log.mutex);
  for (HeldLine& line : error_log.held) {
    if (line.at == 0 || line.at > time) continue;
    print(line.text);
    line.at = 0;
  }
}

[[gnu::format(printf, 6, 0)]] ucs_log_func_rc_t on_log(const char* /*file*/, unsigned /*line*/,
                                                       const char* /*function*/,
                                                       ucs_log_level_t level,
                                                       const ucs_log_component_config_t* /*part*/,
                                                       const char* format, va_list arguments) {
  if (level == UCS_LOG_LEVEL_FATAL) return UCS_LOG_FUNC_RC_CONTINUE;
  if (level > UCS_LOG_LEVEL_ERROR || error_log.silenced == pthread_self()) {
    return UCS_LOG_FUNC_RC_STOP;
  }
  HeldLine fresh{monotonic_now()};
  std::vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
  const bool is_about_pinning = std::strstr(fresh.text, "ulimit -l") != nullptr;
  if (is_about_pinning && error_log.is_starting && ++error_log.pinning_failures == most_tries) {
    stop_as_failed("stops because UCX cannot pin its queues, and keeps trying.%s",
                   rdma::locked_memory_limit().data());
  }
  const std::lock_guard lock(error_log.mutex);
  if (is_about_pinning) {
    if (!std::exchange(error_log.has_named_locked_memory, true)) print(fresh.text);
  } else if (error_log.peer_lost_at == 0 || fresh.at - error_log.peer_lost_at > time_to_verdict()) {
    for (HeldLine& line : error_log.held) {
      if (line.at != 0 && std::strcmp(line.text, fresh.text) == 0) break;
      if (line.at != 0) continue;
      line = fresh;
      break;
    }
  }
  return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

Log::Silence::Silence() { error_log.silenced.store(pthread_self(), std::memory_order_relaxed); }
Log::Silence::~Silence() { error_log.silenced.store({}, std::memory_order_relaxed); }

void Log::prepare(rdma::StartingConditions& conditions) {
  is_ours_ = conditions.prefer("UCX_LOG_LEVEL", "error");
}

void Log::note_started() { error_log.is_starting = false; }

void Log::start() const {
  error_log.is_starting = true;
  error_log.pinning_failures = 0;
  if (is_ours_ && !std::exchange(error_log.is_installed, true)) call.ucs_log_push_handler(on_log);
}

Log::~Log() {
  print_held_until(INT64_MAX);
  if (std::exchange(error_log.is_installed, false)) call.ucs_log_pop_handler();
}

void Log::on_check(Nanoseconds now) { print_held_until(now - time_to_verdict()); }

void Log::note_leaving() {
  print_held_until(INT64_MAX);
  note_lost_peer();
}

void Log::note_lost_peer() {
  const std::lock_guard lock(error_log.mutex);
  error_log.peer_lost_at = monotonic_now();
  for (HeldLine& line : error_log.held) line.at = 0;
}

}  // namespace bulkhead::ucx
