#include "mpi/environment/keyval.hpp"

#include "mpi/entry/entry.hpp"

namespace bulkhead {
namespace {

template <class Handle>
Status create_keyval(ObjectKind fits, int (*copy)(Handle, int, void*, void*, void*, int*),
                     int (*erase)(Handle, int, void*, void*), int& keyval, void* state) {
  using Copy = decltype(copy);
  using Erase = decltype(erase);
  constexpr Keyval::Caller caller{
      [](const Keyval& key, int owner, void* value, void** result, int* flag) {
        return reinterpret_cast<Copy>(key.copy)(reinterpret_cast<Handle>(std::intptr_t{owner}),
                                                key.handle(), key.state, value, result, flag);
      },
      [](const Keyval& key, int owner, void* value) {
        return reinterpret_cast<Erase>(key.erase)(reinterpret_cast<Handle>(std::intptr_t{owner}),
                                                  key.handle(), value, key.state);
      }};
  keyval = MPI_KEYVAL_INVALID;
  BULKHEAD_TRY(handles.make_room());
  keyval = handles.publish(*make<Keyval>(fits, caller, reinterpret_cast<Keyval::Function>(copy),
                                         reinterpret_cast<Keyval::Function>(erase), state));
  return {};
}

Status free_keyval(int& keyval, ObjectKind kind) {
  auto key = find_keyval(keyval, kind);
  if (!key) return key.status();
  // A key lives on while attributes use it, and each of their delete callbacks may free it.
  if (!std::exchange((*key)->freed, true)) handles.withdraw(**key);
  keyval = MPI_KEYVAL_INVALID;
  return {};
}

}  // namespace

Result<Keyval*> find_keyval(int keyval, ObjectKind kind) {
  auto* key = handles.find<Keyval>(keyval);
  if (key && key->fits == kind) return key;
  if (key) return fail(MPI_ERR_KEYVAL, "the attribute key is for another kind of object");
  return fail(MPI_ERR_KEYVAL, "the attribute key %d is predefined, freed or was never made",
              keyval);
}

namespace api {

Status comm_create_keyval(MPI_Comm_copy_attr_function* copy_fn,
                          MPI_Comm_delete_attr_function* delete_fn, int& keyval,
                          void* extra_state) {
  return create_keyval(ObjectKind::communicator, copy_fn, delete_fn, keyval, extra_state);
}

Status type_create_keyval(MPI_Type_copy_attr_function* copy_fn,
                          MPI_Type_delete_attr_function* delete_fn, int& keyval,
                          void* extra_state) {
  return create_keyval(ObjectKind::datatype, copy_fn, delete_fn, keyval, extra_state);
}

Status win_create_keyval(MPI_Win_copy_attr_function* copy_fn,
                         MPI_Win_delete_attr_function* delete_fn, int& keyval, void* extra_state) {
  return create_keyval(ObjectKind::window, copy_fn, delete_fn, keyval, extra_state);
}

Status comm_free_keyval(int& keyval) { return free_keyval(keyval, ObjectKind::communicator); }
Status type_free_keyval(int& keyval) { return free_keyval(keyval, ObjectKind::datatype); }
Status win_free_keyval(int& keyval) { return free_keyval(keyval, ObjectKind::window); }

}  // namespace api
}  // namespace bulkhead
