// Results that Fortran's own completion calls deliver: copies of array sections, and the handle
// from MPIX_Comm_ishrink.
#pragma once

#include <atomic>

#include "mpi/fortran/section.hpp"

namespace bulkhead::fortran {

struct Pending {
  static Pending* make();  // Null if memory is short.
  void destroy();
  void deliver();
  // Hands it over to the calls below.
  void attach_to(int new_request, bool started);

  Staging* stagings[2] = {};
  MPI_Comm comm = MPI_COMM_NULL;
  int* comm_place = nullptr;

  int request = 0;
  bool is_active = false;
  const int* watched_at = nullptr;  // In the array of the call that is completing it.
  Pending* next = nullptr;
};

class LateCommunicator {
 public:
  explicit LateCommunicator(int* place);

  bool failed() const { return !pending_; }
  operator MPI_Comm*() const { return &pending_->comm; }
  void finish(int code, const int* new_request) const;

 private:
  Pending* pending_;
};

extern std::atomic<Pending*> all_pending;
inline bool any_pending() { return all_pending.load(std::memory_order_relaxed) != nullptr; }

// Before MPI_Start and MPI_Startall.
void restart_pending(const int* requests, int count);

// Before MPI_Request_free. False if a result is still to come.
bool abandon_pending(int request);

// What a wait or test reported. A null stands for an argument that the call lacks.
struct Outcome {
  int code;
  const int* flag;
  const int* outcount;
  const int* indices;
};

// Before and after a wait or test.
bool watch_pending(const int* requests, int count);
void settle_pending(const int* requests, int count, Outcome outcome);

}  // namespace bulkhead::fortran
