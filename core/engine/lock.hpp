// The one lock over the library's state. Every entry point holds it; the wait primitive lets go
// of it while idle. It is recursive.
//
// Unless several threads may call at once, the program's side costs a store and a load: the
// service thread, which seldom wants the lock, pays for both sides with membarrier(2).
#pragma once

#include <atomic>

namespace bulkhead {

struct ThreadState {
  int depth = 0;
  bool holds_mutex = false;
  bool is_service = false;  // A library thread, which must run no user code.
  const char* call = "";    // The entry point in progress, for messages.
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState this_thread;

namespace lock_detail {
struct Shared {
  std::atomic<bool> program_inside{false};
  std::atomic<bool> needs_mutex{true};
};
extern constinit Shared shared;
void acquire_mutex();
void release_mutex();

inline void acquire() {
  if (!shared.needs_mutex.load(std::memory_order_relaxed) && !this_thread.is_service) [[likely]] {
    shared.program_inside.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!shared.needs_mutex.load(std::memory_order_acquire)) [[likely]]
      return;
    shared.program_inside.store(false, std::memory_order_release);
  }
  acquire_mutex();
}
inline void release() {
  if (this_thread.holds_mutex) [[unlikely]]
    return release_mutex();
  shared.program_inside.store(false, std::memory_order_release);
}
}  // namespace lock_detail

class EngineLock {
 public:
  [[gnu::always_inline]] EngineLock() {
    if (this_thread.depth++ == 0) [[likely]]
      lock_detail::acquire();
  }
  EngineLock(const EngineLock&) = delete;
  EngineLock& operator=(const EngineLock&) = delete;
  [[gnu::always_inline]] ~EngineLock() {
    if (--this_thread.depth == 0) [[likely]]
      lock_detail::release();
  }
};

// Lets go of the lock for a scope: around a user's callback, or a system call that can take
// long. Never from inside progress (a task, a frame handler or a request's listener).
class Unlocked {
 public:
  Unlocked() : depth_(this_thread.depth) {
    this_thread.depth = 0;
    if (depth_ > 0) lock_detail::release();
  }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    if (depth_ > 0) lock_detail::acquire();
    this_thread.depth = depth_;
  }

 private:
  int depth_;
};

// Once for a process, and best before it has a second thread: after that it takes milliseconds.
void prepare_cheap_locking();

// With the lock held: says whether several of the program's threads may call at once from now on.
// Until the first call they may.
void expect_concurrent_calls(bool concurrent);

// After a fork, in the child: the thread that held the lock may not exist here.
void reset_lock_in_child();

// The service thread's side. On success it holds the lock until `release_for_service`.
// A program can be inside nearly always, in calls that need no progress; so when progress is
// `overdue` and this fails, the program's next call makes a round itself.
bool try_acquire_for_service(bool overdue);
void release_for_service();

// True from `try_acquire_for_service` until the program next takes the lock.
bool service_is_in_charge();

// For the wait primitive: another thread is queueing for the lock.
bool lock_is_wanted();

}  // namespace bulkhead
