// What front ends need of the native library beyond MPI. Private to the libraries of one release.
#pragma once

#include <mpi-types.h>

namespace bulkhead::foreign {

// A callback with state of its own.
struct Closure {
  void (*function)();
  void* state;
  void (*destroy)(void* state);  // May be null. Runs on a program's thread, after the last use.
};

// Where a result that arrives when a request completes is to go, in the front end's form.
struct LatePlace {
  void* place;
  void (*store)(void* place, const void* native_handle);
};

// A predefined error handler that acts as MPI_ERRORS_RETURN, but can be told from it. MPICH's C++
// bindings throw when a call fails on an object that has it.
inline constexpr int throwing_handler = 327;

enum class HandlerKind { comm, win, file, session };

// `call` names the program's call in messages. Each result is a native error code, which has been
// raised on MPI_COMM_SELF.
struct Services {
  using Reduce = void(const Closure&, void* in, void* inout, MPI_Count count, MPI_Datatype type);
  int (*create_operation)(const char* call, Closure, Reduce*, int commute, MPI_Op* op);

  using OnError = void(const Closure&, void* native_handle, int code);
  int (*create_errhandler)(const char* call, Closure, OnError*, HandlerKind, MPI_Errhandler*);

  // Visits the contiguous runs of one element of a committed type, in packed order.
  using Visit = void(void* state, MPI_Aint displacement, MPI_Aint bytes);
  int (*visit_runs)(const char* call, MPI_Datatype type, Visit*, void* state);

  // Calls `poll` whenever a program's thread makes progress, until it gives true, or until the
  // request, if there is one, is complete.
  int (*start_polling)(const char* call, bool (*poll)(void* state), void* state, MPI_Request);

  // One round, from any thread. It does nothing while MPI is not initialized.
  void (*make_progress)();

  // For a member that has no memory for its part in a collective. Releases those who would wait for
  // it, and raises MPI_ERR_NO_MEM on the communicator.
  int (*abandon_collective)(const char* call, MPI_Comm);

  // This thread's. If it is set, a call that would set a handle later uses it instead.
  LatePlace* (*late_place)();

  // Whether the address is in a GPU's memory that the CPU cannot touch.
  bool (*is_device_memory)(const void* address);

  // Whether that native handle still names a request.
  bool (*is_request)(int handle);
};

}  // namespace bulkhead::foreign

extern "C" [[gnu::visibility("default")]] const bulkhead::foreign::Services bulkhead_services;
