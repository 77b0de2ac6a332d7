// Error handlers, and the objects that have one.
#pragma once

#include "core/base/object.hpp"

namespace bulkhead {

class Group;

class ErrorHandler : public Object {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::error_handler;
  enum class Action : std::uint8_t { fatal, abort, returns, callback };

  // Plain data, so that a copy can outlive the handler, and `longjmp` may skip it.
  struct Behaviour {
    Action action = Action::fatal;
    void (*function)() = nullptr;
    // Calls `function` in the language and ABI that it was given in. Gives the code as that left
    // it.
    int (*call)(void (*function)(), int object_handle, int code) = nullptr;
  };

  // `fits` is `none` for a predefined handler, which fits every kind of object.
  ErrorHandler(ObjectKind fits, Behaviour behaviour)
      : Object(object_kind), fits(fits), behaviour(behaviour) {}

  static ErrorHandler& predefined_for(Action action);
  // The one that the job was started with.
  static ErrorHandler& initial();

  const ObjectKind fits;
  const Behaviour behaviour;
};

// A communicator, window, file or session.
class ErrorScope : public Object {
 public:
  using Object::Object;

  ErrorHandler& handler() const { return *handler_; }
  // Refuses a handler that was made for another kind of object.
  Status set_handler(ErrorHandler& handler);

  // The processes that MPI_ERRORS_ABORT ends: up to two groups, or only the caller for none.
  struct Reach {
    const Group* local = nullptr;
    const Group* remote = nullptr;
  };
  virtual Reach reach() const { return {}; }

 private:
  Ref<ErrorHandler> handler_ = retain(ErrorHandler::predefined_for(ErrorHandler::Action::fatal));
};

}  // namespace bulkhead
