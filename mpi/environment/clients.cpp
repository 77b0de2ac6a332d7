#include "mpi/environment/clients.hpp"

#include "mpi/entry/entry.hpp"
#include "mpi/environment/globals.hpp"
#include "runtime/runtime.hpp"

namespace bulkhead {

Status open_client(int thread_level) {
  environment_globals.concurrency_claimed |= thread_level == MPI_THREAD_MULTIPLE;
  BULKHEAD_TRY(acquire_runtime(environment_globals.concurrency_claimed));
  ++entry::globals.client_count;
  return {};
}

void close_client() {
  if (--entry::globals.client_count == 0) {
    // Info objects, error handlers and attribute keys do not depend on the runtime, and stay.
    for (const ObjectKind kind : {ObjectKind::request, ObjectKind::message, ObjectKind::file,
                                  ObjectKind::window, ObjectKind::communicator, ObjectKind::group,
                                  ObjectKind::datatype, ObjectKind::operation}) {
      handles.withdraw_all(kind);
    }
  }
  release_runtime();
}

const char* memory_kinds(bool for_window) {
  if (!gpu::driver_is_installed()) return "mpi,system";
  return for_window ? "mpi,system,cuda:host,cuda:managed" : "mpi,system,cuda";
}

const char* thread_level_name(int level) {
  switch (level) {
    case MPI_THREAD_SINGLE:
      return "MPI_THREAD_SINGLE";
    case MPI_THREAD_FUNNELED:
      return "MPI_THREAD_FUNNELED";
    case MPI_THREAD_SERIALIZED:
      return "MPI_THREAD_SERIALIZED";
    case MPI_THREAD_MULTIPLE:
      return "MPI_THREAD_MULTIPLE";
    default:
      return nullptr;
  }
}

}  // namespace bulkhead
