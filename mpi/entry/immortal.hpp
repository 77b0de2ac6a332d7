#pragma once

namespace bulkhead {

// A global that is never destroyed, because MPI may be called from the program's exit handlers.
template <class T>
union Immortal {
  Immortal() : value() {}
  ~Immortal() {}  // NOLINT(modernize-use-equals-default): the default one is deleted.

  T& operator*() { return value; }
  T* operator->() { return &value; }

  T value;
};

}  // namespace bulkhead
