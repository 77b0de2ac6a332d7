// Open MPI's own functions, and the standard ones that it extends.
#include <cstdio>
#include <iterator>

#include "mpi/front_end/front_end.hpp"

namespace bulkhead::front_end {
namespace {

// OMPI_COMM_TYPE_HWTHREAD to OMPI_COMM_TYPE_HOST, as values of the hint mpi_hw_resource_type.
constexpr int first_resource = 1;
constexpr const char* resources[] = {
    "PU",      "Core",     "L1Cache",           "L2Cache",          "L3Cache",
    "Package", "NUMANode", "mpi_shared_memory", "mpi_shared_memory"};
// OMPI_COMM_TYPE_CU and OMPI_COMM_TYPE_CLUSTER, which hold the whole job.
constexpr int computational_unit = 10;
constexpr int cluster = 11;

int split_with_hint(MPI_Comm comm, int type, int key, MPI_Info info, const char* hint,
                    const char* value, MPI_Comm* newcomm) {
  MPI_Info hints = MPI_INFO_NULL;
  int code =
      info == MPI_INFO_NULL ? native.PMPI_Info_create(&hints) : native.PMPI_Info_dup(info, &hints);
  if (code == MPI_SUCCESS) code = native.PMPI_Info_set(hints, hint, value);
  if (code == MPI_SUCCESS) {
    code = native.PMPI_Comm_split_type(comm, type, key, hints, newcomm);
  }
  if (hints != MPI_INFO_NULL) native.PMPI_Info_free(&hints);
  return code;
}

// The standard gives no communicator to a process that is not bound within one such resource.
// Open MPI gives it one of its own, and programs use the result unchecked.
int split_by_resource(MPI_Comm comm, const char* resource, int key, MPI_Info info,
                      MPI_Comm* newcomm) {
  int code = split_with_hint(comm, MPI_COMM_TYPE_HW_GUIDED, key, info, "mpi_hw_resource_type",
                             resource, newcomm);
  if (code != MPI_SUCCESS || *newcomm != MPI_COMM_NULL) return code;
  MPI_Group alone = MPI_GROUP_NULL;
  code = native.PMPI_Comm_group(MPI_COMM_SELF, &alone);
  if (code != MPI_SUCCESS) return code;
  code = native.PMPI_Comm_create_group(comm, alone, 0, newcomm);
  native.PMPI_Group_free(&alone);
  return code;
}

// MPI::Op::Init, which is inline in the program, makes an operation of a function of
// libmpi_cxx, and then names the user's function, which the former takes as a fifth argument.
using UserFunction = callbacks::User_function::Original;
using CxxIntercept = void(void*, void*, int*, Datatype::Foreign*, void (*)());

struct Creation {
  UserFunction* function;
  int commute;
  Op::Foreign* place;
};
thread_local Creation last_creation;
std::atomic<CxxIntercept*> cxx_intercept;

void reduce_in_cxx(void (*function)(), void* in, void* inout, int* length, MPI_Datatype* type) {
  Datatype::Foreign foreign_type = Datatype::out(*type);
  cxx_intercept.load()(in, inout, length, &foreign_type, function);
}

template <class Adapter>
int create_operation(const Adapter& function, int commute, Op::Foreign* op) {
  if (function.failed()) {
    return refuse(MPI_ERR_NO_MEM, "MPI_Op_create",
                  "the program has too many distinct callbacks of this type");
  }
  return Error::out(native.PMPI_Op_create(function, commute, Cell<Op>(op, Use::writes)));
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// As in the headers of both 4.1 and 5.0. A later version would promise functions that are not here.
int PMPI_Get_version(int* version, int* subversion) {
  const int code = native.PMPI_Get_version(version, subversion);
  if (code != MPI_SUCCESS) return Error::out(code);
  *version = 3;
  *subversion = 1;
  return MPI_SUCCESS;
}
[[gnu::weak, gnu::alias("PMPI_Get_version")]] decltype(PMPI_Get_version) MPI_Get_version;

int PMPI_Comm_split_type(Comm::Foreign comm, int split_type, int key, Info::Foreign info,
                         Comm::Foreign* newcomm) {
  Cell<Comm> made(newcomm, Use::writes);
  if (split_type >= first_resource && split_type - first_resource < std::ssize(resources)) {
    return Error::out(split_by_resource(Comm::in(comm), resources[split_type - first_resource], key,
                                        Info::in(info), made));
  }
  if (split_type == computational_unit || split_type == cluster) {
    return Error::out(split_with_hint(Comm::in(comm), MPI_COMM_TYPE_RESOURCE_GUIDED, key,
                                      Info::in(info), "mpi_pset_name", "mpi://WORLD", made));
  }
  return Error::out(native.PMPI_Comm_split_type(Comm::in(comm), SplitType::in(split_type), key,
                                                Info::in(info), made));
}
[[gnu::weak,
  gnu::alias("PMPI_Comm_split_type")]] decltype(PMPI_Comm_split_type) MPI_Comm_split_type;

int PMPI_Op_create(UserFunction* function, int commute, Op::Foreign* op) {
  last_creation = {function, commute, op};
  return create_operation(callbacks::User_function(function), commute, op);
}
[[gnu::weak, gnu::alias("PMPI_Op_create")]] decltype(PMPI_Op_create) MPI_Op_create;

// Replaces the operation that this thread has just made, in the variable that it was put in.
void ompi_op_set_cxx_callback(Op::Foreign op, void (*function)()) {
  const auto [intercept, commute, place] = std::exchange(last_creation, {});
  if (!place || *place != op) {
    std::fputs("bulkhead: ompi_op_set_cxx_callback must follow MPI_Op_create at once\n", stderr);
    native.PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_OP);
    return;
  }
  cxx_intercept = reinterpret_cast<CxxIntercept*>(reinterpret_cast<void (*)()>(intercept));
  native.PMPI_Op_free(Cell<Op>(place, Use::updates));
  create_operation(foreign::Trampolines<reduce_in_cxx>(function), commute, place);
}

int MPIX_Query_cuda_support() { return native.PMPIX_Query_cuda_support(); }
int MPIX_Query_rocm_support() { return 0; }

// The predefined attribute callbacks.
#define BULKHEAD_CALLBACKS(prefix)                                                   \
  int prefix##NULL_COPY_FN(const void*, int, void*, void*, void*, int* flag) {       \
    *flag = 0;                                                                       \
    return MPI_SUCCESS;                                                              \
  }                                                                                  \
  int prefix##DUP_FN(const void*, int, void*, void* value, void** copy, int* flag) { \
    *copy = value;                                                                   \
    *flag = 1;                                                                       \
    return MPI_SUCCESS;                                                              \
  }                                                                                  \
  int prefix##NULL_DELETE_FN(const void*, int, void*, void*) { return MPI_SUCCESS; }
BULKHEAD_CALLBACKS(OMPI_C_MPI_)
BULKHEAD_CALLBACKS(OMPI_C_MPI_COMM_)
BULKHEAD_CALLBACKS(OMPI_C_MPI_TYPE_)
BULKHEAD_CALLBACKS(OMPI_C_MPI_WIN_)
#undef BULKHEAD_CALLBACKS
}
#pragma GCC visibility pop

}  // namespace bulkhead::front_end
