#include "shmem/atomics.hpp"

#include "shmem/symmetric.hpp"

namespace bulkhead::shmem {
namespace {

template <class Word>
Word run_atomic(Atomic operation, Word* target, const void* values) {
  Word value;
  std::memcpy(&value, values, sizeof value);
  switch (operation) {
    case Atomic::load:
      return __atomic_load_n(target, __ATOMIC_SEQ_CST);
    case Atomic::swap:
      return __atomic_exchange_n(target, value, __ATOMIC_SEQ_CST);
    case Atomic::add:
      return __atomic_fetch_add(target, value, __ATOMIC_SEQ_CST);
    case Atomic::bitwise_and:
      return __atomic_fetch_and(target, value, __ATOMIC_SEQ_CST);
    case Atomic::bitwise_or:
      return __atomic_fetch_or(target, value, __ATOMIC_SEQ_CST);
    case Atomic::bitwise_xor:
      return __atomic_fetch_xor(target, value, __ATOMIC_SEQ_CST);
    case Atomic::compare_swap:
      break;
  }
  Word seen;
  std::memcpy(&seen, static_cast<const std::byte*>(values) + sizeof seen, sizeof seen);
  __atomic_compare_exchange_n(target, &seen, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return seen;
}

template <class Word>
void atomic_in_place(std::byte* target, const AtomicOperands& operands) {
  const Word old = run_atomic(operands.operation, reinterpret_cast<Word*>(target), operands.values);
  if (operands.old) std::memcpy(operands.old, &old, sizeof old);
}

// Floating-point values are only loaded and swapped, so all travel as unsigned integers.
remote::Access atomic_as_access(Count offset, const AtomicOperands& operands) {
  const Count size = operands.size;
  remote::Access access{operands.old ? remote::Opcode::fetch_update : remote::Opcode::update,
                        {offset, nullptr, size},
                        Data::raw(operands.values, operands.operation == Atomic::load ? 0 : size),
                        Data::raw(operands.old, operands.old ? size : 0)};
  const EngineLock lock;
  access.element = &Datatype::named(size == 8 ? MPI_UINT64_T : MPI_UINT32_T);
  if (operands.operation == Atomic::compare_swap) {
    access.opcode = remote::Opcode::compare_swap;
    access.source.bytes = 2 * size;
  } else {
    const MPI_Op by_atomic[] = {MPI_NO_OP, MPI_REPLACE, MPI_OP_NULL, MPI_SUM,
                                MPI_BAND,  MPI_BOR,     MPI_BXOR};
    access.operation = &Operation::named(by_atomic[static_cast<int>(operands.operation)]);
  }
  return access;
}

}  // namespace

void apply_atomic(Call call, const Instance& instance, const Destination& to, const void* dest,
                  const AtomicOperands& operands) {
  const Count offset = require_symmetric(call, instance, dest, operands.size);
  require_aligned(call, dest, operands.size);
  if (to.is_mapped() && operands.size == 8) {
    atomic_in_place<std::uint64_t>(to.translate(dest, offset), operands);
  } else if (to.is_mapped()) {
    atomic_in_place<std::uint32_t>(to.translate(dest, offset), operands);
  }
  if (!to.is_mapped() || (operands.old && !to.is_still_mapped())) [[unlikely]] {
    access_by_message(call, to, atomic_as_access(offset, operands), operands.mode);
    return;
  }
  if (operands.operation != Atomic::load) to.wake_watchers();
  if (operands.old) after_load(instance);
}

void atomic(Call call, shmem_ctx_t ctx, const void* dest, const AtomicOperands& operands, int pe) {
  const Instance& instance = enter(call);
  if (operands.mode == Mode::nonblocking && operands.old)
    require_local_buffer(call, operands.old, "fetch");
  apply_atomic(call, instance, Destination(call, instance, ctx, pe), dest, operands);
}

}  // namespace bulkhead::shmem
