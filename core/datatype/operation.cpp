#include "core/datatype/operation.hpp"

#include <algorithm>
#include <climits>

#include "core/datatype/checked.hpp"
#include "core/datatype/kernels.hpp"
#include "core/datatype/predefined.hpp"

namespace bulkhead {
namespace {

const char* name_of(Operation::Code code) {
  static constexpr char names[][12] = {
      "MPI_SUM",  "MPI_PROD", "MPI_MIN",  "MPI_MAX",    "MPI_BAND",   "MPI_BOR",     "MPI_BXOR",
      "MPI_LAND", "MPI_LOR",  "MPI_LXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE", "MPI_NO_OP"};
  return names[static_cast<int>(code)];
}

// The standard's table, where it is stricter than the set of kernels.
bool family_allows(Family family, Operation::Code code) {
  using Code = Operation::Code;
  const bool logical = code >= Code::logical_and && code <= Code::logical_xor;
  const bool bitwise = code >= Code::bitwise_and && code <= Code::bitwise_xor;
  switch (family) {
    case Family::other:
      return false;
    case Family::logical:
      return logical;
    case Family::byte:
      return bitwise;
    case Family::fortran_integer:
      return !logical;
    default:
      return true;
  }
}

// Other MPIs let an accumulate treat these as integers, and mpi4py sums bytes by default.
bool accumulates_as_integer(const Datatype& basic) {
  return basic.family == Family::fortran_integer ||
         (basic.size == 1 && basic.family != Family::logical);
}

Status does_not_apply(const Operation& operation, const Datatype& type) {
  return fail(MPI_ERR_OP, "%s does not apply to %s", name_of(operation.code),
              type.basic ? standard_name(*type.basic) : "a datatype of mixed elements");
}

Status check_has_kernel(const Operation& operation, const Datatype& type) {
  return operation.kernel(type) ? Status{} : does_not_apply(operation, type);
}

}  // namespace

ReductionKernel Operation::kernel(const Datatype& type) const {
  if (code == Code::user) return nullptr;
  if (code >= Code::replace || type.size == 0) {
    return find_kernel(std::max(code, Code::replace), {}, {});
  }
  if (!type.basic) return nullptr;
  if (!family_allows(type.basic->family, code) && !accumulates_as_integer(*type.basic))
    return nullptr;
  return find_kernel(code, type.basic->representation, widest_vectors());
}

Status Operation::check_reduction(const Datatype& type) const {
  // Spares the usual ones a search for their kernel.
  const bool is_usual = code <= Code::maximum &&
                        (type.family == Family::c_integer ||
                         (type.family == Family::floating && (type.size == 8 || type.size == 4)));
  if (is_usual || code == Code::user) return {};
  if (code >= Code::replace) {
    return fail(MPI_ERR_OP, "%s is for one-sided accumulation only", name_of(code));
  }
  if (type.size > 0 && type.basic && !family_allows(type.basic->family, code))
    return does_not_apply(*this, type);
  return check_has_kernel(*this, type);
}

Status Operation::check_accumulate(const Datatype& type) const {
  if (code == Code::user) {
    return fail(MPI_ERR_OP, "one-sided accumulation takes predefined operations only");
  }
  return check_has_kernel(*this, type);
}

void Operation::call_user(const void* in, void* inout, Count count, const Datatype& type) const {
  for (Count done = 0; done < count;) {
    const Count piece = std::min<Count>(count - done, INT_MAX);
    const auto element = [&](const void* base) {
      return reinterpret_cast<void*>(reinterpret_cast<Count>(base) + done * type.extent);
    };
    user.call(user.function, element(in), element(inout), piece, type.handle());
    done += piece;
  }
}

// A user's function expects the type's own layout and alignment. Operands that lack either pass
// through two buffers, a batch of elements at a time.
struct Reducer::UserState {
  UserState(Operation& operation, Datatype& type)
      : operation(retain(operation)), type(retain(type)), handle(handles.publish(type)) {}
  UserState(const UserState&) = delete;
  UserState& operator=(const UserState&) = delete;
  ~UserState() {
    if (type->handle() == handle) handles.withdraw(*type);  // Finalize may have come first.
  }

  Status make_buffers(Count count) {
    constexpr Count line = 64;
    const bool compact = type->extent > 0 && type->extent < Tuning::reduce_staging_bytes;
    batch = compact ? std::clamp<Count>(count, 1, Tuning::reduce_staging_bytes / type->extent) : 1;
    Result<Footprint> touched = type->footprint(batch);
    if (!touched) return touched.status();
    // The function may copy whole structures, padding included.
    const Count margin = std::clamp<Count>(type->extent, 0, Tuning::reduce_staging_bytes);
    CheckedArithmetic math;
    const Count each = math.add(touched->high - touched->low, 2 * margin + line);
    const Count both = math.multiply(each, 2);
    if (math.overflowed()) return fail(MPI_ERR_NO_MEM, "the datatype is too wide to reduce");
    storage.reset(new std::byte[both]);
    const auto aligned_base = [&](Count from) {
      const auto base = reinterpret_cast<std::uintptr_t>(&storage[from + margin]) - touched->low;
      return reinterpret_cast<std::byte*>((base + line - 1) / line * line);
    };
    in = aligned_base(0);
    inout = aligned_base(each);
    return {};
  }

  // The base at which `packed` already is `count` elements as the function expects them.
  bool find_base(const std::byte* packed, Count count, std::byte*& base) const {
    const auto address = reinterpret_cast<std::uintptr_t>(packed) - type->true_lower_bound;
    base = reinterpret_cast<std::byte*>(address);
    return type->is_in_a_row(count) && address % type->alignment == 0;
  }

  Ref<Operation> operation;
  Ref<Datatype> type;
  int handle;  // Held so that the function gets a valid one, whatever the user frees.
  Count batch = 1;
  std::unique_ptr<std::byte[]> storage;
  std::byte* in = nullptr;
  std::byte* inout = nullptr;
};

Reducer::Reducer() = default;
Reducer::~Reducer() = default;

Status Reducer::bind(Operation& operation, Datatype& type, Count count) {
  commutative_ = operation.commutative;
  kernel_ = operation.kernel(type);
  user_.reset();
  if (kernel_) {
    unit_ = type.basic ? type.basic->size : 1;
    return {};
  }
  if (!operation.is_user_code()) return check_has_kernel(operation, type);
  unit_ = std::max<Count>(type.size, 1);
  BULKHEAD_TRY(handles.make_room());
  user_ = std::make_unique<UserState>(operation, type);
  return user_->make_buffers(count);
}

void Reducer::call_user(const std::byte* left, const std::byte* right, std::byte* out,
                        Count bytes) const {
  if (bytes == 0) return;
  const UserState& user = *user_;
  const Datatype& type = *user.type;
  std::byte* in = nullptr;
  std::byte* inout = nullptr;
  const Count count = bytes / unit_;
  if (out != left && user.find_base(left, count, in) && user.find_base(out, count, inout)) {
    if (out != right) std::memcpy(out, right, bytes);
    return user.operation->call_user(in, inout, count, type);
  }
  for (Count done = 0; done < bytes;) {
    const Count piece = std::min(bytes - done, user.batch * unit_);
    type.unpack(user.in, 0, piece, left + done);
    type.unpack(user.inout, 0, piece, right + done);
    user.operation->call_user(user.in, user.inout, piece / unit_, type);
    type.pack(user.inout, 0, piece, out + done);
    done += piece;
  }
}

void Reducer::reduce_into(const std::byte* in, const Data& inout, Count offset, Count bytes) const {
  if (!inout.layout) return reduce(in, inout.base + offset, bytes);
  if (kernel_) {
    alignas(64) std::byte staging[Tuning::reduce_staging_bytes];
    const Count most = Tuning::reduce_staging_bytes / unit_ * unit_;
    for (Count done = 0; done < bytes; done += most) {
      const Count piece = std::min(bytes - done, most);
      inout.read(offset + done, piece, staging);
      kernel_(in + done, staging, staging, piece);
      inout.write(offset + done, piece, staging);
    }
    return;
  }
  const UserState& user = *user_;
  for (Count done = 0; done < bytes;) {
    const Count piece = std::min(bytes - done, user.batch * unit_);
    const Count first =
        reinterpret_cast<Count>(inout.base) + (offset + done) / unit_ * user.type->extent;
    user.type->unpack(user.in, 0, piece, in + done);
    user.operation->call_user(user.in, reinterpret_cast<void*>(first), piece / unit_, *user.type);
    done += piece;
  }
}

}  // namespace bulkhead
