// Results that Fortran's own completion calls deliver: copies of array sections, and the handles
// from MPIX_Comm_ishrink and MPIX_Comm_iagree_failed.
#pragma once

#include <atomic>
#include <new>

#include "mpi/fortran/section.hpp"

namespace bulkhead::fortran {

struct Pending {
  static Pending* make();  // Null if memory is short.
  void destroy();
  void deliver();
  // Hands it over to the calls below.
  void attach_to(int new_request, bool started);

  Staging* stagings[2] = {};
  alignas(void*) std::byte handle[sizeof(void*)];  // In C's form.
  int (*convert_handle)(const std::byte*) = nullptr;
  int* handle_place = nullptr;

  int request = 0;
  bool is_active = false;
  const int* watched_at = nullptr;  // In the array of the call that is completing it.
  Pending* next = nullptr;
};

template <class C>
class LateHandle {
 public:
  LateHandle(int* place, C null) : pending_(Pending::make()) {
    *place = Handle<C>::out(null);
    if (!pending_) return;
    new (pending_->handle) C(null);
    pending_->handle_place = place;
    pending_->convert_handle = [](const std::byte* handle) {
      return Handle<C>::out(*reinterpret_cast<const C*>(handle));
    };
  }

  bool failed() const { return !pending_; }
  operator C*() const { return reinterpret_cast<C*>(pending_->handle); }
  void finish(int code, const int* new_request) const {
    code == MPI_SUCCESS ? pending_->attach_to(*new_request, true) : pending_->destroy();
  }

 private:
  Pending* pending_;
};

extern std::atomic<Pending*> all_pending;
inline bool any_pending() { return all_pending.load(std::memory_order_relaxed) != nullptr; }

// Before MPI_Start and MPI_Startall.
void restart_pending(const int* requests, int count);

// Before MPI_Request_free. False if a result is still to come.
bool abandon_pending(int request);

// Drops those whose request is gone.
void forget_pending_unless(bool (*is_request)(int handle));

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
