// Versions, the ABI's queries, and handles as integers.
#include <cstring>

#include "mpi/entry/entry.hpp"
#include "mpi/environment/info.hpp"

namespace bulkhead {
namespace {

// Those of gfortran and Flang, which the predefined Fortran datatypes have.
constexpr int fortran_word = 4;
constexpr const char* sized_fortran_types[] = {
    "logical1", "logical2", "logical4",  "logical8",  "logical16",     "integer1", "integer2",
    "integer4", "integer8", "integer16", "real2",     "real4",         "real8",    "real16",
    "complex4", "complex8", "complex16", "complex32", "double_complex"};

Status check_logical_size(int size) {
  if (size == 1 || size == 2 || size == 4 || size == 8 || size == 16) return {};
  return fail(MPI_ERR_ARG, "logical_size is %d, but must be 1, 2, 4, 8 or 16", size);
}

Status fortran_is_fixed() {
  return fail(MPI_ERR_ABI, "the Fortran types are already set; see MPI_Abi_get_fortran_info");
}

template <class Handle>
Handle handle_from(int value) {
  return reinterpret_cast<Handle>(std::intptr_t{value});
}

}  // namespace

namespace api {

Status get_version(int& version, int& subversion) {
  version = MPI_VERSION;
  subversion = MPI_SUBVERSION;
  return {};
}

Status get_library_version(char* version, int& resultlen) {
  resultlen = copy_string(version, MPI_MAX_LIBRARY_VERSION_STRING, "Bulkhead " BULKHEAD_VERSION);
  return {};
}

Status abi_get_version(int& abi_major, int& abi_minor) {
  abi_major = MPI_ABI_VERSION;
  abi_minor = MPI_ABI_SUBVERSION;
  return {};
}

Status abi_get_info(Ref<Info>& info) {
  info = make<Info>();
  info->set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
  info->set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
  info->set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
  return {};
}

Status abi_get_fortran_info(Ref<Info>& info) {
  info = make<Info>();
  for (const char* key : {"mpi_logical_size", "mpi_integer_size", "mpi_real_size"}) {
    info->set(key, std::to_string(fortran_word));
  }
  info->set("mpi_double_precision_size", std::to_string(2 * fortran_word));
  for (const char* type : sized_fortran_types) {
    info->set(std::string("mpi_") + type + "_supported", "true");
  }
  return {};
}

Status abi_get_fortran_booleans(int logical_size, void* logical_true, void* logical_false,
                                bool& is_set) {
  BULKHEAD_TRY(check_logical_size(logical_size));
  BULKHEAD_TRY(check_pointer(logical_true, "logical_true"));
  BULKHEAD_TRY(check_pointer(logical_false, "logical_false"));
  std::memset(logical_false, 0, logical_size);
  std::memset(logical_true, 0, logical_size);
  const int lowest_byte = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? 0 : logical_size - 1;
  static_cast<char*>(logical_true)[lowest_byte] = 1;
  is_set = true;
  return {};
}

Status abi_set_fortran_info(Info& /*info*/) { return fortran_is_fixed(); }

Status abi_set_fortran_booleans(int logical_size, void* /*logical_true*/, void* /*logical_false*/) {
  BULKHEAD_TRY(check_logical_size(logical_size));
  return fortran_is_fixed();
}

// Only a profiling library gives it a meaning.
Status pcontrol(int /*level*/) { return {}; }

int handle_to_int(const void* handle) { return static_cast<int>(handle_value(handle)); }

MPI_Comm comm_fromint(int value) { return handle_from<MPI_Comm>(value); }
MPI_Errhandler errhandler_fromint(int value) { return handle_from<MPI_Errhandler>(value); }
MPI_File file_fromint(int value) { return handle_from<MPI_File>(value); }
MPI_Group group_fromint(int value) { return handle_from<MPI_Group>(value); }
MPI_Info info_fromint(int value) { return handle_from<MPI_Info>(value); }
MPI_Message message_fromint(int value) { return handle_from<MPI_Message>(value); }
MPI_Op op_fromint(int value) { return handle_from<MPI_Op>(value); }
MPI_Request request_fromint(int value) { return handle_from<MPI_Request>(value); }
MPI_Session session_fromint(int value) { return handle_from<MPI_Session>(value); }
MPI_Datatype type_fromint(int value) { return handle_from<MPI_Datatype>(value); }
MPI_Win win_fromint(int value) { return handle_from<MPI_Win>(value); }

// A status has one layout in all three languages.
Status copy_status(const void* from, void* to) {
  BULKHEAD_TRY(check_pointer(from, "the status to convert"));
  BULKHEAD_TRY(check_pointer(to, "the converted status"));
  std::memcpy(to, from, sizeof(MPI_Status));
  return {};
}

}  // namespace api
}  // namespace bulkhead
