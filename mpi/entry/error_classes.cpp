#include "mpi/entry/error_classes.hpp"

#include "core/gpu/errors.hpp"

namespace bulkhead {
namespace {

struct ErrorClass {
  int code;
  const char* name;
  const char* text;
};

#define BULKHEAD_CLASS(code, text) \
  { code, #code, text }
constexpr ErrorClass error_classes[] = {
    BULKHEAD_CLASS(MPI_SUCCESS, "no error"),
    BULKHEAD_CLASS(MPI_ERR_BUFFER, "invalid buffer"),
    BULKHEAD_CLASS(MPI_ERR_COUNT, "invalid count"),
    BULKHEAD_CLASS(MPI_ERR_TYPE, "invalid datatype"),
    BULKHEAD_CLASS(MPI_ERR_TAG, "invalid tag"),
    BULKHEAD_CLASS(MPI_ERR_COMM, "invalid communicator"),
    BULKHEAD_CLASS(MPI_ERR_RANK, "invalid rank"),
    BULKHEAD_CLASS(MPI_ERR_REQUEST, "invalid request"),
    BULKHEAD_CLASS(MPI_ERR_ROOT, "invalid root"),
    BULKHEAD_CLASS(MPI_ERR_GROUP, "invalid group"),
    BULKHEAD_CLASS(MPI_ERR_OP, "invalid reduction operation"),
    BULKHEAD_CLASS(MPI_ERR_TOPOLOGY, "invalid topology"),
    BULKHEAD_CLASS(MPI_ERR_DIMS, "invalid dimensions"),
    BULKHEAD_CLASS(MPI_ERR_ARG, "invalid argument"),
    BULKHEAD_CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    BULKHEAD_CLASS(MPI_ERR_TRUNCATE, "the message is longer than the receive buffer"),
    BULKHEAD_CLASS(MPI_ERR_OTHER, "an error that fits no other class"),
    BULKHEAD_CLASS(MPI_ERR_INTERN, "internal error in the library"),
    BULKHEAD_CLASS(MPI_ERR_PENDING, "the request has not completed yet"),
    BULKHEAD_CLASS(MPI_ERR_IN_STATUS, "the statuses hold the error codes"),
    BULKHEAD_CLASS(MPI_ERR_ACCESS, "permission denied"),
    BULKHEAD_CLASS(MPI_ERR_AMODE, "invalid file access mode"),
    BULKHEAD_CLASS(MPI_ERR_ASSERT, "invalid assertion"),
    BULKHEAD_CLASS(MPI_ERR_BAD_FILE, "invalid file name"),
    BULKHEAD_CLASS(MPI_ERR_BASE, "invalid base address"),
    BULKHEAD_CLASS(MPI_ERR_CONVERSION, "a data conversion function failed"),
    BULKHEAD_CLASS(MPI_ERR_DISP, "invalid displacement"),
    BULKHEAD_CLASS(MPI_ERR_DUP_DATAREP, "the data representation is already registered"),
    BULKHEAD_CLASS(MPI_ERR_FILE_EXISTS, "the file exists"),
    BULKHEAD_CLASS(MPI_ERR_FILE_IN_USE, "the file is in use"),
    BULKHEAD_CLASS(MPI_ERR_FILE, "invalid file handle"),
    BULKHEAD_CLASS(MPI_ERR_INFO_KEY, "invalid info key"),
    BULKHEAD_CLASS(MPI_ERR_INFO_NOKEY, "the info object has no such key"),
    BULKHEAD_CLASS(MPI_ERR_INFO_VALUE, "invalid info value"),
    BULKHEAD_CLASS(MPI_ERR_INFO, "invalid info object"),
    BULKHEAD_CLASS(MPI_ERR_IO, "input or output failed"),
    BULKHEAD_CLASS(MPI_ERR_KEYVAL, "invalid attribute key"),
    BULKHEAD_CLASS(MPI_ERR_LOCKTYPE, "invalid lock type"),
    BULKHEAD_CLASS(MPI_ERR_NAME, "no service has that name"),
    BULKHEAD_CLASS(MPI_ERR_NO_MEM, "out of memory"),
    BULKHEAD_CLASS(MPI_ERR_NOT_SAME, "the processes gave different arguments to a collective call"),
    BULKHEAD_CLASS(MPI_ERR_NO_SPACE, "no space is left on the device"),
    BULKHEAD_CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    BULKHEAD_CLASS(MPI_ERR_PORT, "invalid port name"),
    BULKHEAD_CLASS(MPI_ERR_QUOTA, "the disk quota is used up"),
    BULKHEAD_CLASS(MPI_ERR_READ_ONLY, "the file or file system is read-only"),
    BULKHEAD_CLASS(MPI_ERR_RMA_ATTACH, "the memory cannot be attached to the window"),
    BULKHEAD_CLASS(MPI_ERR_RMA_CONFLICT, "accesses to the window conflict"),
    BULKHEAD_CLASS(MPI_ERR_RMA_RANGE, "the access lies outside the window"),
    BULKHEAD_CLASS(MPI_ERR_RMA_SHARED, "the memory cannot be shared"),
    BULKHEAD_CLASS(MPI_ERR_RMA_SYNC, "the call does not fit the window's synchronization state"),
    BULKHEAD_CLASS(MPI_ERR_SERVICE, "the service name is not published"),
    BULKHEAD_CLASS(MPI_ERR_SIZE, "invalid size"),
    BULKHEAD_CLASS(MPI_ERR_SPAWN, "the processes could not be started"),
    BULKHEAD_CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    BULKHEAD_CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    BULKHEAD_CLASS(MPI_ERR_WIN, "invalid window"),
    BULKHEAD_CLASS(MPI_ERR_RMA_FLAVOR, "the window's flavor does not allow the call"),
    BULKHEAD_CLASS(MPI_ERR_PROC_ABORTED, "a process has aborted"),
    BULKHEAD_CLASS(MPI_ERR_VALUE_TOO_LARGE, "the value does not fit the output argument"),
    BULKHEAD_CLASS(MPI_ERR_SESSION, "invalid session"),
    BULKHEAD_CLASS(MPI_ERR_ERRHANDLER, "invalid error handler"),
    BULKHEAD_CLASS(MPI_ERR_ABI, "the setting conflicts with the ABI in use"),
    BULKHEAD_CLASS(MPIX_ERR_PROC_FAILED, "a process that the operation needs has failed"),
    BULKHEAD_CLASS(MPIX_ERR_PROC_FAILED_PENDING,
                   "a possible sender has failed; the receive is still pending"),
    BULKHEAD_CLASS(MPIX_ERR_REVOKED, "the object has been revoked"),
    BULKHEAD_CLASS(MPIX_ERR_NO_SPARES, "too few spare ranks are left to replace the dead"),
    BULKHEAD_CLASS(MPIX_ERR_DATA_LOST, "every copy of a part of the checkpoint is lost"),
    BULKHEAD_CLASS(MPIX_ERR_GPU, "a GPU could not copy a buffer"),
    BULKHEAD_CLASS(MPI_T_ERR_CANNOT_INIT, "the tool interface cannot start"),
    BULKHEAD_CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "the item is not accessible now"),
    BULKHEAD_CLASS(MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialized"),
    BULKHEAD_CLASS(MPI_T_ERR_NOT_SUPPORTED, "the tool interface does not support this"),
    BULKHEAD_CLASS(MPI_T_ERR_MEMORY, "the tool interface is out of memory"),
    BULKHEAD_CLASS(MPI_T_ERR_INVALID, "invalid use of the tool interface"),
    BULKHEAD_CLASS(MPI_T_ERR_INVALID_INDEX, "invalid index"),
    BULKHEAD_CLASS(MPI_T_ERR_INVALID_ITEM, "invalid item of an enumeration"),
    BULKHEAD_CLASS(MPI_T_ERR_INVALID_SESSION, "invalid performance session"),
    BULKHEAD_CLASS(MPI_T_ERR_INVALID_HANDLE, "invalid tool handle"),
    BULKHEAD_CLASS(MPI_T_ERR_INVALID_NAME, "nothing has that name"),
    BULKHEAD_CLASS(MPI_T_ERR_OUT_OF_HANDLES, "no tool handle is left"),
    BULKHEAD_CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "no performance session is left"),
    BULKHEAD_CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "the control variable cannot be set now"),
    BULKHEAD_CLASS(MPI_T_ERR_CVAR_SET_NEVER, "the control variable can no longer be set"),
    BULKHEAD_CLASS(MPI_T_ERR_PVAR_NO_WRITE, "the performance variable cannot be written"),
    BULKHEAD_CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP,
                   "the performance variable cannot be started or stopped"),
    BULKHEAD_CLASS(MPI_T_ERR_PVAR_NO_ATOMIC,
                   "the performance variable cannot be read and reset at once"),
    BULKHEAD_CLASS(MPI_ERR_LASTCODE, "the last predefined error code"),
};
#undef BULKHEAD_CLASS

ErrorClass find_error_class(int code) {
  if (gpu::is_error_code(code)) return {MPIX_ERR_GPU, "MPIX_ERR_GPU", gpu::error_text(code)};
  for (const ErrorClass& known : error_classes) {
    if (known.code == code) return known;
  }
  return {};
}

}  // namespace

int class_of_code(int code) { return find_error_class(code).code; }
const char* error_class_name(int code) { return find_error_class(code).name; }
const char* error_class_text(int code) { return find_error_class(code).text; }

}  // namespace bulkhead
