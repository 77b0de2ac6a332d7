// The user's handles, arrays and statuses, as bodies see them.
#pragma once

#include <cstring>
#include <span>
#include <string_view>

#include "core/engine/request.hpp"

namespace bulkhead {

inline std::intptr_t handle_value(const void* handle) {
  return reinterpret_cast<std::intptr_t>(handle);
}

template <class T>
T* find_object(const void* handle) {
  return handles.find<T>(handle_value(handle));
}

// The handle that the user already holds, as a C type: for callbacks.
template <class Handle>
Handle handle_of(const Object& object) {
  return reinterpret_cast<Handle>(std::intptr_t{object.handle()});
}

template <class Handle>
[[gnu::always_inline]] inline Handle publish(Object& object) {
  return reinterpret_cast<Handle>(std::intptr_t{handles.publish(object)});
}

inline const void* null_handle(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::communicator:
      return MPI_COMM_NULL;
    case ObjectKind::group:
      return MPI_GROUP_NULL;
    case ObjectKind::datatype:
      return MPI_DATATYPE_NULL;
    case ObjectKind::operation:
      return MPI_OP_NULL;
    case ObjectKind::request:
      return MPI_REQUEST_NULL;
    case ObjectKind::message:
      return MPI_MESSAGE_NULL;
    case ObjectKind::info:
      return MPI_INFO_NULL;
    case ObjectKind::error_handler:
      return MPI_ERRHANDLER_NULL;
    case ObjectKind::window:
      return MPI_WIN_NULL;
    case ObjectKind::file:
      return MPI_FILE_NULL;
    case ObjectKind::session:
      return MPI_SESSION_NULL;
    default:
      return nullptr;
  }
}

[[gnu::cold]] Status bad_handle(ObjectKind kind, const char* name, const void* handle);
// The same for one at `place`. It is a success if the call is to free what a repair has freed.
[[gnu::cold]] Status bad_held_handle(ObjectKind kind, const char* name, void* place);

// Any of the handle types, which are all pointers.
using AnyHandle [[gnu::may_alias]] = const void*;

// A handle that the call may free.
template <class T>
class Held {
 public:
  Held(void* place, T* object) : place_(static_cast<AnyHandle*>(place)), object_(object) {}

  T* get() const { return object_; }
  T& operator*() const { return *object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }

  // Nulls the user's handle and withdraws it, which may destroy the object.
  void free() const {
    *place_ = null_handle(T::object_kind);
    handles.withdraw(*object_);
  }
  // The same, but leaves a handle to `successor`. There must be room in the table.
  void replace(T& successor) const {
    *place_ = publish<const void*>(successor);
    handles.withdraw(*object_);
  }

 private:
  AnyHandle* place_;
  T* object_;
};

template <class T>
class Handles {
 public:
  Handles(const void* first, Count size)
      : first_(static_cast<AnyHandle*>(const_cast<void*>(first))), size_(size) {}

  Count size() const { return size_; }
  bool absent() const { return first_ == nullptr; }
  // Null for a null or invalid handle.
  T* operator[](Count index) const { return find_object<T>(first_[index]); }
  Held<T> held(Count index) const { return {first_ + index, (*this)[index]}; }

  Status check(const char* name, bool may_be_null) const {
    for (Count index = 0; index < size_; ++index) {
      if ((*this)[index] || (may_be_null && first_[index] == null_handle(T::object_kind))) continue;
      return bad_handle(T::object_kind, name, first_[index]);
    }
    return {};
  }

 private:
  AnyHandle* first_;
  Count size_;
};

// Where new handles go. A request may keep it, and fill it when it completes.
template <class T>
class HandlesOut {
 public:
  explicit HandlesOut(void* first = nullptr) : first_(static_cast<AnyHandle*>(first)) {}

  // Call `handles.make_room` or `make_room_for_recovery` first.
  void set(Count index, T& object) const { first_[index] = publish<const void*>(object); }

 private:
  AnyHandle* first_;
};

// An array of int, MPI_Aint or MPI_Count.
class Integers {
 public:
  Integers() = default;
  Integers(const int* first, Count size) : first_(first), size_(size) {}
  Integers(const Count* first, Count size) : first_(first), size_(size), wide_(true) {}

  // 0 if the table gives no length.
  Count size() const { return size_; }
  bool absent() const { return first_ == nullptr; }
  Count operator[](Count index) const {
    return wide_ ? static_cast<const Count*>(first_)[index]
                 : static_cast<const int*>(first_)[index];
  }

 private:
  const void* first_ = nullptr;
  Count size_ = 0;
  bool wide_ = false;
};

// One status or an array of them. The user may have asked for none.
class StatusOut {
 public:
  explicit StatusOut(MPI_Status* first) : first_(first) {}

  bool ignored() const { return first_ == nullptr; }
  StatusOut operator[](Count index) const { return StatusOut(first_ ? first_ + index : nullptr); }

  // Leaves MPI_ERROR alone, as all calls must that do not return MPI_ERR_IN_STATUS.
  void set(const Completion& completion) const {
    if (!first_) return;
    first_->MPI_SOURCE = completion.source;
    first_->MPI_TAG = completion.tag;
    std::memcpy(first_->MPI_internal, &completion.bytes, sizeof completion.bytes);
    first_->MPI_internal[2] = completion.cancelled;
  }
  void set_error(int code) const {
    if (first_) first_->MPI_ERROR = code;
  }

 private:
  MPI_Status* first_;
};

inline Completion completion_of(const MPI_Status& status) {
  Completion completion{status.MPI_SOURCE, status.MPI_TAG, status.MPI_ERROR,
                        status.MPI_internal[2] != 0};
  std::memcpy(&completion.bytes, status.MPI_internal, sizeof completion.bytes);
  return completion;
}

inline MPI_Status status_of(const Completion& completion) {
  MPI_Status status{};
  StatusOut(&status).set(completion);
  status.MPI_ERROR = completion.error;
  return status;
}

// The part of a user's text that an object keeps as its name.
inline std::string_view object_name(const char* text) {
  const std::string_view name(text, strnlen(text, MPI_MAX_OBJECT_NAME - 1));
  return name.substr(0, name.find_last_not_of(' ') + 1);
}

// Cuts the text to fit `capacity` bytes with its terminator, and gives the length written.
inline int copy_string(char* to, int capacity, std::string_view text) {
  if (capacity <= 0) return 0;
  const std::size_t length = text.copy(to, capacity - 1);
  to[length] = '\0';
  return static_cast<int>(length);
}

}  // namespace bulkhead
