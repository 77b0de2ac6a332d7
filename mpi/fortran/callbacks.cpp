#include "mpi/fortran/callbacks.hpp"

namespace bulkhead::fortran {
namespace {

// Room for an INTEGER of either width. Little-endian, so both start at the same byte.
struct AnyInteger {
  explicit AnyInteger(void* pointer) : value(reinterpret_cast<MPI_Aint>(pointer)) {}
  explicit AnyInteger(MPI_Aint value) : value(value) {}

  void* as_pointer(bool is_narrow) const {
    return reinterpret_cast<void*>(is_narrow ? MPI_Aint{static_cast<int>(value)} : value);
  }

  MPI_Aint value;
};

template <class... Arguments>
int run(Procedure* procedure, Arguments*... arguments) {
  int code = MPI_SUCCESS;
  as_c_function<void(Arguments * ..., int*)>(procedure)(arguments..., &code);
  return code;
}

}  // namespace

void* attribute_in(MPI_Aint value, bool is_narrow) {
  return &(mailbox().given = {value, is_narrow});
}

void* attribute_place() { return &mailbox().wanted; }

void* key_state(Procedure* copy, Procedure* erase, MPI_Aint state, bool is_narrow) {
  return &(mailbox().key = {copy, erase, state, is_narrow});
}

MPI_Aint attribute_out(int keyval) {
  void* value = mailbox().wanted;
  if (!is_predefined_key(keyval) || keyval == MPI_WIN_BASE) return AnyInteger(value).value;
  return keyval == MPI_WIN_SIZE ? *static_cast<MPI_Aint*>(value) : *static_cast<int*>(value);
}

int run_copy_procedure(int owner, int keyval, void* key, void* value, void* copy, int* flag) {
  const auto& procedures = *static_cast<foreign::FortranKey*>(key);
  AnyInteger state(procedures.state);
  AnyInteger original(value);
  AnyInteger result(nullptr);
  const int code = run(procedures.copy, &owner, &keyval, &state, &original, &result, flag);
  *static_cast<void**>(copy) = result.as_pointer(procedures.is_narrow);
  return code;
}

int run_delete_procedure(int owner, int keyval, void* value, void* key) {
  const auto& procedures = *static_cast<foreign::FortranKey*>(key);
  AnyInteger state(procedures.state);
  AnyInteger original(value);
  return run(procedures.erase, &owner, &keyval, &original, &state);
}

int query_request(void* record, MPI_Status* status) {
  const auto& request = *static_cast<GeneralizedRequest*>(record);
  return run(request.query, request.state, status);
}

int free_request(void* record) {
  const auto request = *static_cast<GeneralizedRequest*>(record);
  std::free(record);
  return run(request.release, request.state);
}

int cancel_request(void* record, int complete) {
  const auto& request = *static_cast<GeneralizedRequest*>(record);
  return run(request.cancel, request.state, &complete);
}

int file_extent(MPI_Datatype type, MPI_Aint* extent, void* record) {
  auto representation = *static_cast<Representation*>(record);
  int handle = Handle<MPI_Datatype>::out(type);
  return run(representation.extent, &handle, extent, &representation.state);
}

}  // namespace bulkhead::fortran
