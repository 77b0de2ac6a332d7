// The boundary at which a status becomes an error class and reaches a handler.
#pragma once

#include <new>
#include <type_traits>

#include "core/engine/error_scope.hpp"
#include "core/engine/lock.hpp"
#include "core/inject/inject.hpp"
#include "core/staging/driver_search.hpp"

namespace bulkhead {

namespace entry {
inline constexpr int only_for_handler = INT32_MIN;
[[gnu::cold]] Status redirect(ErrorScope* scope, Status status, int handler_code);
}  // namespace entry

// For a body to return: sends the error to the handler of `scope` (null: MPI_COMM_SELF's), even if
// the user's handle to it is gone.
inline Status raise_on(ErrorScope* scope, Status status) {
  return status.ok() ? status : entry::redirect(scope, status, status.code);
}

// The same for MPI_ERR_IN_STATUS: the handler is given the first failed request's own class.
inline Status raise_in_status(ErrorScope* scope, Status first_failure) {
  return entry::redirect(scope, {MPI_ERR_IN_STATUS}, first_failure.code);
}

// The handler is given the error, but the call returns MPI_SUCCESS.
inline Status raise_and_succeed(ErrorScope& scope, Status status) {
  return entry::redirect(&scope, {entry::only_for_handler}, status.code);
}

// Holds the handler of MPI_FILE_NULL, which new files inherit.
ErrorScope& default_file_scope();

namespace entry {

// Whose handler gets a call's errors.
struct ErrorTarget {
  ObjectKind kind = ObjectKind::communicator;
  // If it names nothing of that kind: MPI_COMM_SELF, or the default file.
  std::intptr_t handle = 0;
  // Called when a collective runs out of memory, so that peers do not wait for this rank.
  void (*abandon)(std::intptr_t handle) = nullptr;
  // The body tells the peers of an MPI_ERR_NO_MEM that it returns, so only a throw abandons.
  bool body_agrees_on_no_mem = false;

  static ErrorTarget nobody() { return {ObjectKind::none}; }
};

template <class T>
void abandon(std::intptr_t handle) {
  if (T* object = handles.find<T>(handle)) object->abandon_collective();
}

// What remains to be done once the lock is released. The handler may `longjmp` over it.
struct HandlerCall {
  ErrorHandler::Behaviour handler;
  int object_handle;
  int handler_code;
  int code;
};
static_assert(std::is_trivially_destructible_v<HandlerCall>);

// Does not return if the handler is a fatal one.
[[gnu::cold]] HandlerCall choose_handler(const char* call, ErrorTarget target, Status status);
[[gnu::cold]] Status out_of_memory(ErrorTarget target);
[[gnu::cold]] int call_handler(const HandlerCall& pending);

// Ends the scope's processes, or the caller alone if it has none.
[[noreturn, gnu::cold]] void abort_reach(ErrorScope::Reach reach, int code, const char* message);

template <class Body>
[[gnu::always_inline]] inline int guard(const char* call, void* caller, ErrorTarget target,
                                        Body body) {
  on_call(call, caller);
  alignas(HandlerCall) std::byte space[sizeof(HandlerCall)];  // Untouched on success.
  const HandlerCall* pending = nullptr;
  {
    const EngineLock lock;
    this_thread.call = call;
    Status status;
    try {
      status = body();
    } catch (const std::bad_alloc&) {
      status = out_of_memory({target.kind, target.handle, target.abandon});
    }
    if (status.ok()) [[likely]]
      return MPI_SUCCESS;
    pending = new (space) HandlerCall(choose_handler(
        call, {target.kind, target.handle, target.abandon, target.body_agrees_on_no_mem}, status));
  }
  return call_handler(*pending);
}

// For calls that any thread may make at any thread level. The body must not throw.
template <class Body>
int guard_without_lock(const char* call, void* caller, ErrorTarget target, Body body) {
  const Status status = body();
  if (!status.ok()) return guard(call, caller, target, [status] { return status; });
  on_call(call, caller);
  return MPI_SUCCESS;
}

}  // namespace entry
}  // namespace bulkhead
