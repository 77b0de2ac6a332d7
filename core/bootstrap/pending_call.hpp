#pragma once

#include <atomic>

#include "core/base/futex.hpp"
#include "core/base/status.hpp"
#include "core/config/words.hpp"

namespace bulkhead {

// A call to the launcher, which another thread answers.
struct PendingCall {
  void answer(int result) {
    status = result;
    futex_ring(answers);
  }

  // False if no answer has come in that time. `timeout` 0: none.
  bool wait(Nanoseconds timeout) const {
    const Nanoseconds start = monotonic_now();
    while (answers == 0) {
      const Nanoseconds left = timeout == 0 ? 3600 * second : timeout - (monotonic_now() - start);
      if (left <= 0) return false;
      futex_wait({&answers, 0}, left);
    }
    return true;
  }

  FutexWord answers;
  std::atomic<int> status;
};

// For a fence that has not been answered.
inline Status late_rank_error(Nanoseconds timeout) {
  return fail(MPI_ERR_OTHER,
              "not all ranks started within %s. One may have died or be stuck before its "
              "first MPI call. If it is only slow, raise BULKHEAD_START_TIMEOUT",
              duration_text(timeout).c_str());
}

}  // namespace bulkhead
