// Gives memory back to the driver on a thread of its own. The driver first waits for the program's
// kernels, which must hold up neither an MPI call nor the service thread.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <mutex>

#include "core/base/list.hpp"
#include "core/gpu/driver.hpp"

namespace bulkhead::staging {

// Something of a device's, which its destructor gives back.
class Releasable : public Listed<Releasable> {
 public:
  virtual ~Releasable() = default;
};

class Releaser {
 public:
  ~Releaser() { finish(); }

  // Takes it from its list, and deletes it soon. Without a thread to be had, it does so at once.
  void release(Releasable& resource);
  // Returns once all are deleted.
  void finish();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  BorrowedList<Releasable> waiting_;
  pthread_t thread_{};
  bool has_thread_ = false;
  bool is_finishing_ = false;
};

}  // namespace bulkhead::staging
