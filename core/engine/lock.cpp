#include "core/engine/lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "core/engine/internal.hpp"
#include "core/engine/progress.hpp"

namespace bulkhead {

[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread;
constinit lock_detail::Shared lock_detail::shared;

namespace {

constinit std::mutex engine_mutex;
constinit std::atomic<int> threads_queueing{0};
constinit std::atomic<bool> service_in_charge{false};
constinit std::atomic<bool> progress_owed{false};
constinit bool has_membarrier = false;
constinit bool mutex_always = true;

void lock_engine_mutex() {
  if (!engine_mutex.try_lock()) {
    threads_queueing.fetch_add(1, std::memory_order_relaxed);
    engine_mutex.lock();
    threads_queueing.fetch_sub(1, std::memory_order_relaxed);
  }
  this_thread.holds_mutex = true;
}

// With the mutex held. True once the program cannot be inside without it.
bool close_cheap_path() {
  auto& shared = lock_detail::shared;
  if (!shared.needs_mutex.load(std::memory_order_relaxed)) {
    shared.needs_mutex.store(true);
    syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
  }
  return !shared.program_inside.load(std::memory_order_acquire);
}

}  // namespace

void lock_detail::acquire_mutex() {
  lock_engine_mutex();
  if (this_thread.is_service) {
    while (!close_cheap_path()) sched_yield();
    return;
  }
  if (!mutex_always) shared.needs_mutex.store(false, std::memory_order_relaxed);
  if (service_in_charge.load(std::memory_order_relaxed)) {
    service_in_charge.store(false, std::memory_order_relaxed);
    stop_listening();
    hand_tasks_to_program();
  }
  const bool is_new_call = this_thread.depth == 1;
  if (is_new_call && progress_owed.load(std::memory_order_relaxed)) {
    progress_owed.store(false, std::memory_order_relaxed);
    progress();
  }
}

void lock_detail::release_mutex() {
  wake_sleeping_threads();
  this_thread.holds_mutex = false;
  engine_mutex.unlock();
}

void prepare_cheap_locking() {
#ifndef __SANITIZE_THREAD__  // ThreadSanitizer cannot see what membarrier orders.
  has_membarrier = has_membarrier ||
                   syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
#endif
}

void expect_concurrent_calls(bool concurrent) {
  if (!this_thread.holds_mutex) {
    lock_detail::shared.program_inside.store(false, std::memory_order_release);
    lock_detail::acquire_mutex();
  }
  mutex_always = concurrent || !has_membarrier;
  lock_detail::shared.needs_mutex.store(true);
}

void reset_lock_in_child() {
  if (!this_thread.holds_mutex) new (&engine_mutex) std::mutex;
  service_in_charge.store(false, std::memory_order_relaxed);
  progress_owed.store(false, std::memory_order_relaxed);
  threads_queueing.store(0, std::memory_order_relaxed);
}

bool try_acquire_for_service(bool overdue) {
  if (overdue) progress_owed.store(true, std::memory_order_relaxed);
  if (!overdue && lock_detail::shared.program_inside.load(std::memory_order_relaxed)) return false;
  if (!engine_mutex.try_lock()) return false;
  if (!close_cheap_path() || program_sleeps()) {
    engine_mutex.unlock();
    return false;
  }
  this_thread.holds_mutex = true;
  this_thread.depth = 1;
  progress_owed.store(false, std::memory_order_relaxed);
  service_in_charge.store(true, std::memory_order_relaxed);
  return true;
}

void release_for_service() {
  this_thread.depth = 0;
  lock_detail::release_mutex();
}

bool service_is_in_charge() { return service_in_charge.load(std::memory_order_relaxed); }
bool lock_is_wanted() { return threads_queueing.load(std::memory_order_relaxed) > 0; }

}  // namespace bulkhead
