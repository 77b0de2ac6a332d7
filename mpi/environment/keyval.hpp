#pragma once

#include <optional>

#include "core/base/object.hpp"
#include "mpi/foreign/fortran_mailbox.hpp"

namespace bulkhead {

// An attribute key. Each attribute holds its handle too, so callbacks can use it after the user
// has freed it.
class Keyval : public Object {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::keyval;
  using Function = void (*)();

  // Calls the user's functions in the language and ABI that they were given in.
  struct Caller {
    int (*copy)(const Keyval& key, int owner, void* value, void** copy, int* flag);
    int (*erase)(const Keyval& key, int owner, void* value);
  };

  Keyval(ObjectKind fits, Caller caller, Function copy, Function erase, void* state)
      : Object(object_kind), fits(fits), caller(caller), copy(copy), erase(erase), state(state) {
    foreign::FortranKey& announced = bulkhead_fortran_mailbox()->key;
    if (state == &announced) this->state = &fortran.emplace(announced);
  }

  const ObjectKind fits;
  const Caller caller;
  const Function copy;   // May be MPI_COMM_NULL_COPY_FN or MPI_COMM_DUP_FN, whatever it fits.
  const Function erase;  // May be null.
  void* state;
  std::optional<foreign::FortranKey> fortran;
  bool freed = false;
};

// MPI_ERR_KEYVAL unless it is a key that the user made for that kind of object.
Result<Keyval*> find_keyval(int keyval, ObjectKind kind);

}  // namespace bulkhead
