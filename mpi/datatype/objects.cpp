// A type's life and name.
#include "core/datatype/predefined.hpp"
#include "mpi/datatype/description.hpp"
#include "mpi/environment/attributes.hpp"

namespace bulkhead::api {

Status type_commit(Held<Datatype> datatype) {
  if (!datatype->committed) static_cast<DerivedDatatype&>(*datatype).commit();
  return {};
}

Status type_free(Held<Datatype> datatype) {
  TypeDescription* description = TypeDescription::of(*datatype);
  if (datatype->predefined() || description->is_fortran_kind()) {
    return fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
  }
  // A reduction in flight keeps the handle valid for its function.
  if (description->user_handles == 0) return fail(MPI_ERR_TYPE, "datatype was already freed");
  if (description->user_handles == 1) BULKHEAD_TRY(delete_attributes(*datatype));
  --description->user_handles;
  datatype.free();
  return {};
}

Status type_set_name(Datatype& datatype, const char* type_name) {
  std::string name(object_name(type_name));
  if (!datatype.description) datatype.description = std::make_unique<TypeDescription>();
  TypeDescription::of(datatype)->name = std::move(name);
  return {};
}

Status type_get_name(Datatype* datatype, char* type_name, int& resultlen) {
  const char* name = "MPI_DATATYPE_NULL";
  if (datatype) {
    const TypeDescription* description = TypeDescription::of(*datatype);
    name = description ? description->name.c_str() : standard_name(*datatype);
  }
  resultlen = copy_string(type_name, MPI_MAX_OBJECT_NAME, name);
  return {};
}

}  // namespace bulkhead::api
