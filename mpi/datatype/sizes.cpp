// Sizes, bounds, counts and addresses.
#include "core/datatype/derived.hpp"
#include "mpi/entry/entry.hpp"

namespace bulkhead::api {

Status type_size(Datatype& datatype, Count& size) {
  size = datatype.size;
  return {};
}

Status type_get_extent(Datatype& datatype, Count& lb, Count& extent) {
  lb = datatype.lower_bound;
  extent = datatype.extent;
  return {};
}

Status type_extent(Datatype& datatype, Count& extent) {
  extent = datatype.extent;
  return {};
}

Status type_lb(Datatype& datatype, Count& displacement) {
  displacement = datatype.lower_bound;
  return {};
}

Status type_ub(Datatype& datatype, Count& displacement) {
  displacement = datatype.lower_bound + datatype.extent;
  return {};
}

Status type_get_true_extent(Datatype& datatype, Count& true_lb, Count& true_extent) {
  true_lb = datatype.true_lower_bound;
  true_extent = datatype.true_extent;
  return {};
}

Status get_count(const Completion& status, Datatype& datatype, Count& count) {
  count = datatype.count_in(status.bytes);
  return {};
}

Status get_elements(const Completion& status, Datatype& datatype, Count& count) {
  count = primitives_in(datatype, status.bytes);
  if (count < 0) count = MPI_UNDEFINED;
  return {};
}

Status status_set_elements(Completion& status, Datatype& datatype, Count count) {
  status.bytes = bytes_of_primitives(datatype, count);
  if (status.bytes >= 0) return {};
  return fail(MPI_ERR_COUNT, "%ld values of this datatype do not fit in 64 bits", count);
}

Status get_address(const void* location, Count& address) {
  address = reinterpret_cast<Count>(location);
  return {};
}

// Addresses are unsigned, and wrap.
MPI_Aint aint_add(Count base, Count disp) {
  return static_cast<MPI_Aint>(static_cast<std::uint64_t>(base) + disp);
}

MPI_Aint aint_diff(Count addr1, Count addr2) {
  return static_cast<MPI_Aint>(static_cast<std::uint64_t>(addr1) - addr2);
}

}  // namespace bulkhead::api
