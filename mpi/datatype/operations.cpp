#include <algorithm>

#include "core/datatype/operation.hpp"
#include "core/engine/lock.hpp"
#include "core/staging/host_copy.hpp"
#include "mpi/entry/entry.hpp"

namespace bulkhead::api {
namespace {

template <class Length>
using UserReduction = void(void*, void*, Length*, MPI_Datatype*);

template <class Length>
Ref<Operation> operation_in_c(UserReduction<Length>* user_fn, bool commute) {
  const auto call = [](void (*function)(), void* in, void* inout, Count count, int type_handle) {
    auto length = static_cast<Length>(count);
    auto* type = reinterpret_cast<MPI_Datatype>(std::intptr_t{type_handle});
    reinterpret_cast<UserReduction<Length>*>(function)(in, inout, &length, &type);
  };
  return make<Operation>(Operation::UserFunction{reinterpret_cast<void (*)()>(user_fn), call},
                         commute);
}

Status reduce_by_kernel(const Data& in, const Data& inout, Datatype& datatype, Operation& op) {
  Reducer reducer;
  BULKHEAD_TRY(reducer.bind(op, datatype, 1));
  if (!in.layout) {
    reducer.reduce(in.base, inout.base, in.bytes);
    return {};
  }
  alignas(64) std::byte staging[4096];
  const Count most = Count{sizeof staging} / reducer.unit() * reducer.unit();
  for (Count done = 0; done < in.bytes; done += most) {
    const Count piece = std::min(in.bytes - done, most);
    in.read(done, piece, staging);
    reducer.reduce_into(staging, inout, done, piece);
  }
  return {};
}

}  // namespace

Status op_create(MPI_User_function* user_fn, bool commute, Ref<Operation>& op) {
  op = operation_in_c(user_fn, commute);
  return {};
}

Status op_create_c(MPI_User_function_c* user_fn, bool commute, Ref<Operation>& op) {
  op = operation_in_c(user_fn, commute);
  return {};
}

Status op_free(Held<Operation> op) {
  if (op->predefined()) return fail(MPI_ERR_OP, "a predefined operation cannot be freed");
  op.free();
  return {};
}

Status op_commutative(Operation& op, bool& commute) {
  commute = op.commutative;
  return {};
}

Status reduce_local(const void* inbuf, void* inoutbuf, Count count, Datatype& datatype,
                    Operation& op) {
  BULKHEAD_TRY(op.check_reduction(datatype));
  if (count == 0 || datatype.size == 0) return {};
  if (inbuf == inoutbuf) return fail(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same buffer");
  const Ref<Operation> kept_op = retain(op);
  const Ref<Datatype> kept_type = retain(datatype);
  const HostCopy in(inbuf, count, datatype);
  const HostCopy inout(inoutbuf, count, datatype);
  BULKHEAD_TRY(in.fetch());
  BULKHEAD_TRY(inout.fetch());
  if (op.is_user_code()) {
    const Unlocked unlocked;
    op.call_user(in.base(), inout.base(), count, datatype);
  } else {
    BULKHEAD_TRY(reduce_by_kernel(in.data(), inout.data(), datatype, op));
  }
  return inout.store(inout.data().bytes);
}

}  // namespace bulkhead::api
