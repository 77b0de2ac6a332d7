// The bodies that communicators, windows, files and sessions share.
#pragma once

#include "core/engine/error_scope.hpp"

namespace bulkhead {

// `Handle` is the C type that the user's function takes.
template <class Handle>
Ref<ErrorHandler> make_error_handler(ObjectKind fits, void (*function)(Handle*, int*, ...)) {
  using Function = decltype(function);
  const auto call = [](void (*stored)(), int object_handle, int code) {
    auto handle = reinterpret_cast<Handle>(std::intptr_t{object_handle});
    reinterpret_cast<Function>(stored)(&handle, &code);
    return code;
  };
  return make<ErrorHandler>(fits,
                            ErrorHandler::Behaviour{ErrorHandler::Action::callback,
                                                    reinterpret_cast<void (*)()>(function), call});
}

// For MPI_Comm_call_errhandler and its kin, whose table entries have `raises = true`.
inline Status call_error_handler(int code) {
  return fail(code, "the program itself raised this error");
}

}  // namespace bulkhead
