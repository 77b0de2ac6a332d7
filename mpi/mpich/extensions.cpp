// MPICH's own functions that only ask or set something.
#include "mpi/mpich/extensions.hpp"

#include <cstdio>

namespace bulkhead::front_end {
namespace {

struct Segment {
  MPI_Aint displacement;
  MPI_Aint bytes;
};

// Calls `visit` for each segment of one element, with runs that touch joined.
template <class Visit>
int for_each_segment(const char* call, int datatype, Visit visit) {
  struct Joiner {
    Visit& visit;
    Segment open;
  } joiner{visit, {0, 0}};
  const auto add_run = [](void* state, MPI_Aint displacement, MPI_Aint bytes) {
    auto& [emit, open] = *static_cast<Joiner*>(state);
    if (displacement != open.displacement + open.bytes) {
      if (open.bytes > 0) emit(open);
      open = {displacement, 0};
    }
    open.bytes += bytes;
  };
  const int code = services->visit_runs(call, Datatype::in(datatype), add_run, &joiner);
  if (joiner.open.bytes > 0) visit(joiner.open);
  return Error::out(code);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int PMPIX_Query_cuda_support() { return native.PMPIX_Query_cuda_support(); }
BULKHEAD_PLAIN_NAME(MPIX_Query_cuda_support);
int PMPIX_Query_hip_support() { return 0; }
BULKHEAD_PLAIN_NAME(MPIX_Query_hip_support);
int PMPIX_Query_ze_support() { return 0; }
BULKHEAD_PLAIN_NAME(MPIX_Query_ze_support);

int PMPIX_GPU_query_support(int kind, int* is_supported) {
  constexpr int cuda = 0;
  if (!is_supported) return refuse_null(__func__ + 1);
  *is_supported = kind == cuda ? native.PMPIX_Query_cuda_support() : 0;
  return MPI_SUCCESS;
}
BULKHEAD_PLAIN_NAME(MPIX_GPU_query_support);

// None can be made. The native query checks the arguments.
int PMPIX_Comm_test_threadcomm(int comm, int* flag) {
  const int code = native.PMPI_Comm_test_inter(Comm::in(comm), flag);
  if (code == MPI_SUCCESS) *flag = 0;
  return Error::out(code);
}
BULKHEAD_PLAIN_NAME(MPIX_Comm_test_threadcomm);

// Gives a truth value. A request that has failed is complete.
int PMPIX_Request_is_complete(int request) {
  int flag = 0;
  native.PMPI_Request_get_status(Request::in(request), &flag, MPI_STATUS_IGNORE);
  return flag;
}
BULKHEAD_PLAIN_NAME(MPIX_Request_is_complete);

int PMPIX_Info_set_hex(int info, const char* key, const void* value, int value_size) {
  char text[MPI_MAX_INFO_VAL] = "";
  if (value_size < 0 || value_size >= MPI_MAX_INFO_VAL / 2 || (!value && value_size > 0)) {
    return refuse(MPI_ERR_INFO_VALUE, __func__ + 1, "the value is missing or too long");
  }
  for (std::ptrdiff_t index = 0; index < value_size; ++index) {
    std::snprintf(&text[2 * index], 3, "%02X", static_cast<const unsigned char*>(value)[index]);
  }
  return Error::out(native.PMPI_Info_set(Info::in(info), key, text));
}
BULKHEAD_PLAIN_NAME(MPIX_Info_set_hex);

// Counts the whole segments within the first `max_bytes`, or all of them for -1.
int PMPIX_Type_iov_len(int datatype, MPI_Count max_bytes, MPI_Count* count, MPI_Count* bytes) {
  if (!count || !bytes) return refuse_null(__func__ + 1);
  *count = *bytes = 0;
  MPI_Count end = 0;
  return for_each_segment(__func__ + 1, datatype, [&](Segment segment) {
    end += segment.bytes;
    if (max_bytes >= 0 && end > max_bytes) return;
    ++*count;
    *bytes = end;
  });
}
BULKHEAD_PLAIN_NAME(MPIX_Type_iov_len);

int PMPIX_Type_iov(int datatype, MPI_Count first, void* segments, MPI_Count room,
                   MPI_Count* count) {
  if (!count || (!segments && room > 0)) return refuse_null(__func__ + 1);
  *count = 0;
  return for_each_segment(__func__ + 1, datatype, [&](Segment segment) {
    if (first-- <= 0 && *count < room) static_cast<Segment*>(segments)[(*count)++] = segment;
  });
}
BULKHEAD_PLAIN_NAME(MPIX_Type_iov);
}
#pragma GCC visibility pop

}  // namespace bulkhead::front_end
