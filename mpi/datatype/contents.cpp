// Decoding a type.
#include <algorithm>

#include "mpi/datatype/description.hpp"

namespace bulkhead::api {
namespace {

Status check_small_form(const Datatype& type) {
  const TypeDescription* description = TypeDescription::of(type);
  if (!description || description->large_counts.empty()) return {};
  return fail(MPI_ERR_TYPE, "a large-count call made this datatype; use the call's _c form");
}

}  // namespace

Status type_get_envelope_c(Datatype& datatype, Count& integers, Count& addresses,
                           Count& large_counts, Count& datatypes, int& combiner) {
  const TypeDescription named{};
  const TypeDescription& made = datatype.description ? *TypeDescription::of(datatype) : named;
  integers = std::ssize(made.integers);
  addresses = std::ssize(made.addresses);
  large_counts = std::ssize(made.large_counts);
  datatypes = std::ssize(made.types);
  combiner = made.combiner;
  return {};
}

Status type_get_envelope(Datatype& datatype, int& integers, int& addresses, int& datatypes,
                         int& combiner) {
  BULKHEAD_TRY(check_small_form(datatype));
  Count wide[4] = {};
  BULKHEAD_TRY(type_get_envelope_c(datatype, wide[0], wide[1], wide[2], wide[3], combiner));
  BULKHEAD_TRY(store_or_fail(&integers, wide[0], "num_integers"));
  BULKHEAD_TRY(store_or_fail(&addresses, wide[1], "num_addresses"));
  return store_or_fail(&datatypes, wide[3], "num_datatypes");
}

Status type_get_contents_c(Datatype& datatype, Count max_integers, Count max_addresses,
                           Count max_large_counts, Count max_datatypes, std::span<int> integers,
                           std::span<Count> addresses, std::span<Count> large_counts,
                           HandlesOut<Datatype> datatypes) {
  if (datatype.predefined()) return fail(MPI_ERR_TYPE, "a named datatype has no contents");
  const TypeDescription& made = *TypeDescription::of(datatype);
  if (max_integers < std::ssize(made.integers) || max_addresses < std::ssize(made.addresses) ||
      max_large_counts < std::ssize(made.large_counts) || max_datatypes < std::ssize(made.types)) {
    return fail(MPI_ERR_ARG, "an array is shorter than MPI_Type_get_envelope asks for");
  }
  std::copy(made.integers.begin(), made.integers.end(), integers.begin());
  std::copy(made.addresses.begin(), made.addresses.end(), addresses.begin());
  std::copy(made.large_counts.begin(), made.large_counts.end(), large_counts.begin());
  for (Count index = 0; index < std::ssize(made.types); ++index) {
    if (const Status room = handles.make_room(); !room.ok()) {
      while (index-- > 0) {
        Datatype& given = *made.types[index];
        if (!given.predefined()) --TypeDescription::of(given)->user_handles;
        handles.withdraw(given);
      }
      return room;
    }
    Datatype& part = *made.types[index];
    if (!part.predefined()) ++TypeDescription::of(part)->user_handles;
    datatypes.set(index, part);
  }
  return {};
}

Status type_get_contents(Datatype& datatype, int max_integers, int max_addresses, int max_datatypes,
                         std::span<int> integers, std::span<Count> addresses,
                         HandlesOut<Datatype> datatypes) {
  BULKHEAD_TRY(check_small_form(datatype));
  return type_get_contents_c(datatype, max_integers, max_addresses, 0, max_datatypes, integers,
                             addresses, {}, datatypes);
}

}  // namespace bulkhead::api
