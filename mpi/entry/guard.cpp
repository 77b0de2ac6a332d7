#include "mpi/entry/guard.hpp"

#include <cstdio>
#include <vector>

#include "core/base/memory.hpp"
#include "core/engine/communicator.hpp"
#include "mpi/entry/error_classes.hpp"
#include "mpi/entry/globals.hpp"
#include "mpi/entry/recovery_hooks.hpp"
#include "mpi/entry/views.hpp"
#include "runtime/abort.hpp"

namespace bulkhead {
namespace {

using Action = ErrorHandler::Action;

struct DefaultFile : ErrorScope {
  DefaultFile() : ErrorScope(ObjectKind::file) {
    static_cast<void>(set_handler(ErrorHandler::predefined_for(Action::returns)));
  }
};

struct Redirection {
  ErrorScope* scope;  // Holds a reference.
  int code;           // MPI_SUCCESS when there is no redirection.
  int handler_code;
};
constinit thread_local Redirection redirection{};

int as_tool_error(int code) {
  if (code >= MPI_T_ERR_CANNOT_INIT) return code;
  return code == MPI_ERR_NO_MEM ? MPI_T_ERR_MEMORY : MPI_T_ERR_INVALID;
}

const ErrorScope* scope_without_object() {
  if (!entry::globals.self_handler_chosen) return find_object<Communicator>(MPI_COMM_WORLD);
  return find_object<Communicator>(MPI_COMM_SELF);
}

entry::HandlerCall apply(const char* call, const ErrorHandler& handler, ObjectKind kind,
                         const ErrorScope* scope, int code) {
  if (recovery_hooks) {
    if (const auto instead = recovery_hooks->intercept(call, scope, code)) return *instead;
  }
  const char* cause = take_cause(code);
  const Action action = handler.behaviour.action;
  if (action == Action::fatal || action == Action::abort) {
    char message[1024];
    const char* name = error_class_name(code);
    if (name) {
      std::snprintf(message, sizeof message, "%s failed with %s: %s", call, name,
                    *cause ? cause : error_class_text(code));
    } else {
      std::snprintf(message, sizeof message, "%s failed with error code %d%s%s", call, code,
                    *cause ? ": " : "", cause);
    }
    if (action == Action::fatal) abort_job(code, "%s", message);
    entry::abort_reach(scope ? scope->reach() : ErrorScope::Reach{}, code, message);
  }
  const int null = static_cast<int>(handle_value(null_handle(kind)));
  const int handle = scope && scope->handle() ? scope->handle() : null;
  return {handler.behaviour, handle, code, code};
}

entry::HandlerCall apply(const char* call, const ErrorScope* scope, int code) {
  if (!scope) scope = scope_without_object();
  if (scope) return apply(call, scope->handler(), scope->kind(), scope, code);
  return apply(call, ErrorHandler::initial(), ObjectKind::none, nullptr, code);
}

}  // namespace

ErrorScope& default_file_scope() {
  static DefaultFile scope;
  return scope;
}

namespace entry {

Status redirect(ErrorScope* scope, Status status, int handler_code) {
  const auto earlier = Ref<ErrorScope>::adopt(redirection.scope);
  redirection = {retain(scope).release(), status.code, handler_code};
  return status;
}

Status out_of_memory(ErrorTarget target) {
  if (target.abandon) target.abandon(target.handle);
  return fail(MPI_ERR_NO_MEM, "the process is out of memory");
}

HandlerCall choose_handler(const char* call, ErrorTarget target, Status status) {
  const Redirection redirected = std::exchange(redirection, {});
  const auto redirected_scope = Ref<ErrorScope>::adopt(redirected.scope);
  if (target.kind == ObjectKind::none) {
    const int code = as_tool_error(status.code);
    return {{Action::returns}, 0, code, code};
  }
  if (status.code == MPI_ERR_NO_MEM && target.abandon && !target.body_agrees_on_no_mem) {
    target.abandon(target.handle);
  }
  if (redirected.code == status.code) {
    HandlerCall pending = apply(call, redirected.scope, redirected.handler_code);
    pending.code = status.code == only_for_handler ? MPI_SUCCESS : status.code;
    return pending;
  }
  const Object* object = handles.find(target.handle, target.kind);
  if (object && target.kind == ObjectKind::error_handler) {
    const auto& handler = static_cast<const ErrorHandler&>(*object);
    // Such a handler is for an object that the call makes. One of another kind is the error.
    const ObjectKind made = call == std::string_view("MPI_Session_init") ? ObjectKind::session
                                                                         : ObjectKind::communicator;
    if (handler.fits == ObjectKind::none || handler.fits == made) {
      return apply(call, handler, made, nullptr, status.code);
    }
    object = nullptr;
  }
  if (!object && target.kind == ObjectKind::file) object = &default_file_scope();
  return apply(call, static_cast<const ErrorScope*>(object), status.code);
}

int call_handler(const HandlerCall& pending) {
  if (pending.handler.action != Action::callback) return pending.code;
  const int left =
      pending.handler.call(pending.handler.function, pending.object_handle, pending.handler_code);
  // A handler may replace the code that the call returns.
  return left == pending.handler_code || pending.code == MPI_SUCCESS ? pending.code : left;
}

void abort_reach(ErrorScope::Reach reach, int code, const char* message) {
  std::vector<std::uint64_t> names;
  try {
    const ReserveScope reserve;
    for (const Group* group : {reach.local, reach.remote}) {
      if (!group) continue;
      for (const Peer* peer : group->members()) names.push_back(peer->name.packed());
    }
  } catch (const std::bad_alloc&) {
    abort_job(code, "%s", message);
  }
  abort_processes(names, code, "%s", message);
}

}  // namespace entry
}  // namespace bulkhead
