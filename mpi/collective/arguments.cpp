#include "mpi/collective/arguments.hpp"

namespace bulkhead {

Result<Data> BufferArgument::check() const {
  BULKHEAD_TRY(check_buffer(base, count, type, name));
  return Data::of(base, count, *type);
}

Result<Blocks> BlocksArgument::check_even(const Communicator& comm) const {
  const int blocks = comm.partners().size();
  Count total = 0;
  if (__builtin_mul_overflow(count_, blocks, &total)) {
    return fail(MPI_ERR_COUNT, "%s is too large: %d blocks of %ld elements", name, blocks, count_);
  }
  BULKHEAD_TRY(check_buffer(base, count_ < 0 ? count_ : total, type_, name));
  return Blocks::even(base, count_, *type_);
}

Result<Blocks> BlocksArgument::check(Plan& plan) const {
  if (is_even()) return check_even(plan.comm());
  const int blocks = plan.comm().partners().size();
  const bool mixed = shape_ == Shape::mixed;
  if (counts_.absent() || displacements_.absent() || (mixed && types_.absent())) {
    return fail(MPI_ERR_ARG, "an array that describes %s is a null pointer", name);
  }
  auto* counts = array_in<Count>(plan, blocks);
  auto* displacements = array_in<Count>(plan, blocks);
  auto* types = mixed ? array_in<Datatype*>(plan, blocks) : nullptr;
  for (int rank = 0; rank < blocks; ++rank) {
    counts[rank] = counts_[rank];
    displacements[rank] = displacements_[rank];
    Datatype* type = mixed ? types[rank] = types_[rank] : type_;
    if (mixed && counts[rank] == 0) continue;
    // With MPI_BOTTOM a displacement may hold the address.
    const bool absolute = base == MPI_BOTTOM && displacements[rank] != 0;
    BULKHEAD_TRY(check_buffer(absolute ? counts : base, counts[rank], type, name));
  }
  if (mixed) return Blocks::mixed(base, counts, displacements, types);
  return Blocks::varied(base, counts, displacements, *type_);
}

}  // namespace bulkhead
