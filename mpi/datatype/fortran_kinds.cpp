// Types chosen by their properties. The kinds are gfortran's.
#include <cfloat>

#include "core/datatype/predefined.hpp"
#include "mpi/datatype/description.hpp"

namespace bulkhead::api {
namespace {

struct FortranKind {
  int precision;
  int range;
  MPI_Datatype type;
  MPI_Datatype complex = MPI_DATATYPE_NULL;
};

const FortranKind integer_kinds[] = {{0, 2, MPI_INTEGER1},
                                     {0, 4, MPI_INTEGER2},
                                     {0, 9, MPI_INTEGER4},
                                     {0, 18, MPI_INTEGER8},
                                     {0, 38, MPI_INTEGER16}};
const FortranKind real_kinds[] = {{6, 37, MPI_REAL4, MPI_COMPLEX8},
                                  {15, 307, MPI_REAL8, MPI_COMPLEX16},
                                  {LDBL_DIG, 4931, MPI_LONG_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX},
                                  {33, 4931, MPI_REAL16, MPI_COMPLEX32}};

// The same arguments must give the same handle, and users cannot free it.
std::vector<Ref<Datatype>> fortran_kinds_made;

Status kind_type(int combiner, std::vector<int> arguments, MPI_Datatype base,
                 Ref<Datatype>& newtype) {
  for (const Ref<Datatype>& known : fortran_kinds_made) {
    const TypeDescription& description = *TypeDescription::of(*known);
    if (description.combiner == combiner && std::ranges::equal(description.integers, arguments)) {
      newtype = known;
      return {};
    }
  }
  DerivedDatatype::Made made = DerivedDatatype::of_block({0, 1, retain(Datatype::named(base))});
  if (made) (*made)->commit();
  BULKHEAD_TRY(Recipe(combiner).integers(arguments).deliver(std::move(made), newtype));
  fortran_kinds_made.push_back(newtype);
  return {};
}

Status real_kind_type(int combiner, int p, int r, Ref<Datatype>& newtype) {
  if (p == MPI_UNDEFINED && r == MPI_UNDEFINED) {
    return fail(MPI_ERR_ARG, "p and r are both MPI_UNDEFINED");
  }
  for (const FortranKind& kind : real_kinds) {
    if (p > kind.precision || r > kind.range) continue;
    return kind_type(combiner, {p, r}, combiner == MPI_COMBINER_F90_REAL ? kind.type : kind.complex,
                     newtype);
  }
  return fail(MPI_ERR_ARG, "no real kind has precision %d and range %d", p, r);
}

}  // namespace

Status type_create_f90_integer(int r, Ref<Datatype>& newtype) {
  for (const FortranKind& kind : integer_kinds) {
    if (r <= kind.range) return kind_type(MPI_COMBINER_F90_INTEGER, {r}, kind.type, newtype);
  }
  return fail(MPI_ERR_ARG, "no integer kind has range %d", r);
}

Status type_create_f90_real(int p, int r, Ref<Datatype>& newtype) {
  return real_kind_type(MPI_COMBINER_F90_REAL, p, r, newtype);
}

Status type_create_f90_complex(int p, int r, Ref<Datatype>& newtype) {
  return real_kind_type(MPI_COMBINER_F90_COMPLEX, p, r, newtype);
}

Status type_match_size(int typeclass, int size, Ref<Datatype>& datatype) {
  const auto choose = [&](std::initializer_list<MPI_Datatype> candidates) -> Status {
    for (MPI_Datatype candidate : candidates) {
      if (Datatype::named(candidate).size != size) continue;
      datatype = retain(Datatype::named(candidate));
      return {};
    }
    return fail(MPI_ERR_ARG, "no type of this class has %d bytes", size);
  };
  switch (typeclass) {
    case MPI_TYPECLASS_INTEGER:
      return choose({MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8, MPI_INTEGER16});
    case MPI_TYPECLASS_REAL:
      return choose({MPI_REAL2, MPI_REAL4, MPI_REAL8, MPI_REAL16});
    case MPI_TYPECLASS_COMPLEX:
      return choose({MPI_COMPLEX4, MPI_COMPLEX8, MPI_COMPLEX16, MPI_COMPLEX32});
    default:
      return fail(MPI_ERR_ARG, "%d is not a type class", typeclass);
  }
}

Status type_get_value_index(Datatype& value_type, Datatype& index_type, Ref<Datatype>& pair) {
  pair = retain(pair_type(value_type, index_type));
  return {};
}

}  // namespace bulkhead::api
