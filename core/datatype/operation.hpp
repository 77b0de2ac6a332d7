// Reduction operations.
#pragma once

#include "core/datatype/datatype.hpp"

namespace bulkhead {

// `out = left op right` on `bytes` of packed elements at any alignment. `out` may be either input.
using ReductionKernel = void (*)(const std::byte* left, const std::byte* right, std::byte* out,
                                 Count bytes);

class Operation : public Object {
 public:
  static constexpr ObjectKind object_kind = ObjectKind::operation;
  enum class Code : std::uint8_t {
    sum,
    product,
    minimum,
    maximum,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    logical_and,
    logical_or,
    logical_xor,
    minimum_location,
    maximum_location,
    replace,  // Gives the left operand, which is the origin's.
    no_op,    // Gives the right operand, which is the target's.
    user,
  };

  struct UserFunction {
    void (*function)() = nullptr;
    // Calls `function` in the language and ABI that it was given in. `count` fits an int.
    void (*call)(void (*function)(), void* in, void* inout, Count count, int type_handle) = nullptr;
  };

  explicit Operation(Code code)
      : Object(object_kind), code(code), commutative(code < Code::replace) {}
  Operation(UserFunction user, bool commutative)
      : Object(object_kind), code(Code::user), commutative(commutative), user(user) {}

  // For example `Operation::named(MPI_SUM)`. The handle must be a predefined operation's.
  static Operation& named(MPI_Op handle) {
    return *handles.find<Operation>(reinterpret_cast<std::intptr_t>(handle));
  }

  // The service thread must not run it.
  bool is_user_code() const { return code == Code::user; }

  // MPI_ERR_OP unless it applies to `type`. Only a reduction takes a user's operation, and only
  // a one-sided accumulate takes MPI_REPLACE and MPI_NO_OP.
  Status check_reduction(const Datatype& type) const;
  Status check_accumulate(const Datatype& type) const;

  // The kernel for the packed form of `type`, whose unit is `type.basic->size`. Null for a user's
  // operation, or one that does not apply.
  ReductionKernel kernel(const Datatype& type) const;

  // Runs a user's function on `count` elements in their own layout. `type` must have a handle.
  void call_user(const void* in, void* inout, Count count, const Datatype& type) const;

  const Code code;
  const bool commutative;
  const UserFunction user;
};

// An operation bound to a type that it applies to. Operands are always in PACKED form, whatever
// the type and the operation: a `Data` with no layout as it is, and others after `Data::read`.
// It holds what it uses, so the user may free both while it is in flight.
class Reducer {
 public:
  Reducer();
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer();

  // After `check_reduction` or `check_accumulate`. For a user's operation it allocates (may
  // throw), the less if operands will have a small `count` of elements; nothing below does.
  Status bind(Operation& operation, Datatype& type, Count count);

  // Operands can be cut at any multiple of this many bytes. At least 1.
  Count unit() const { return unit_; }
  bool commutative() const { return commutative_; }
  // The user's function runs with the engine lock as the caller has it.
  bool is_user_code() const { return kernel_ == nullptr; }

  // inout = in op inout
  void reduce(const std::byte* in, std::byte* inout, Count bytes) const {
    combine(in, inout, inout, bytes);
  }
  // out = left op right. `out` may be either input; an input that is not `out` is only read.
  void combine(const std::byte* left, const std::byte* right, std::byte* out, Count bytes) const {
    if (kernel_) return kernel_(left, right, out, bytes);
    call_user(left, right, out, bytes);
  }
  // inout = in op inout, for the `bytes` from `offset` on of a buffer with any layout. `in` is
  // those bytes only. With a user's operation, `inout` must be of the bound type.
  void reduce_into(const std::byte* in, const Data& inout, Count offset, Count bytes) const;

 private:
  struct UserState;
  void call_user(const std::byte* left, const std::byte* right, std::byte* out, Count bytes) const;

  ReductionKernel kernel_ = nullptr;
  Count unit_ = 1;
  bool commutative_ = true;
  std::unique_ptr<UserState> user_;
};

}  // namespace bulkhead
