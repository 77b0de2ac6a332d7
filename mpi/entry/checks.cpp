#include "mpi/entry/checks.hpp"

#include "mpi/entry/recovery_hooks.hpp"
#include "mpi/entry/views.hpp"

namespace bulkhead {
namespace {

struct KindFacts {
  const char* noun;
  int error;
};

KindFacts facts_of(ObjectKind kind) {
  switch (kind) {
    case ObjectKind::communicator:
      return {"communicator", MPI_ERR_COMM};
    case ObjectKind::group:
      return {"group", MPI_ERR_GROUP};
    case ObjectKind::datatype:
      return {"datatype", MPI_ERR_TYPE};
    case ObjectKind::operation:
      return {"operation", MPI_ERR_OP};
    case ObjectKind::request:
      return {"request", MPI_ERR_REQUEST};
    case ObjectKind::message:
      return {"message", MPI_ERR_REQUEST};
    case ObjectKind::info:
      return {"info object", MPI_ERR_INFO};
    case ObjectKind::error_handler:
      return {"error handler", MPI_ERR_ERRHANDLER};
    case ObjectKind::window:
      return {"window", MPI_ERR_WIN};
    case ObjectKind::file:
      return {"file", MPI_ERR_FILE};
    case ObjectKind::session:
      return {"session", MPI_ERR_SESSION};
    default:
      return {"attribute key", MPI_ERR_KEYVAL};
  }
}

const char* why_not_initialized() {
  return entry::globals.world_finalized ? "MPI_Finalize has already been called"
                                        : "MPI_Init has not been called";
}

bool was_freed_by_repair(const void* handle) {
  return recovery_hooks && recovery_hooks->has_freed(handle_value(handle));
}

}  // namespace

// Its owner, such as a destructor, cannot know that a repair has been quicker.
Status bad_held_handle(ObjectKind kind, const char* name, void* place) {
  AnyHandle& handle = *static_cast<AnyHandle*>(place);
  const std::string_view call = this_thread.call;
  const bool frees =
      call.ends_with("_free") || call == "MPI_File_close" || call == "MPI_Comm_disconnect";
  if (!(frees || call == "MPI_Cancel") || !was_freed_by_repair(handle)) {
    return bad_handle(kind, name, handle);
  }
  if (frees) handle = null_handle(kind);
  return {};
}

Status bad_handle(ObjectKind kind, const char* name, const void* handle) {
  const auto [noun, error] = facts_of(kind);
  const bool of_world = handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF;
  const bool lives_without_init = kind == ObjectKind::info || kind == ObjectKind::error_handler;
  if ((entry::globals.client_count == 0 && !lives_without_init) ||
      (kind == ObjectKind::communicator && of_world)) {
    return fail(error, "%s", why_not_initialized());
  }
  if (handle == null_handle(kind)) return fail(error, "%s is the null %s", name, noun);
  if (was_freed_by_repair(handle)) {
    return fail(error, "%s is a %s that a repair has freed. Make it again after each repair", name,
                noun);
  }
  return fail(error, "%s (%#lx) is no %s: it was freed, never made, or is of another kind", name,
              static_cast<unsigned long>(handle_value(handle)), noun);
}

namespace entry {

Status not_initialized() { return fail(MPI_ERR_OTHER, "%s", why_not_initialized()); }

Status bad_rank(int code, int rank, const char* name, const Communicator& comm) {
  return fail(code, "%s is %d, but the %s has ranks 0 to %d", name, rank,
              comm.is_inter() ? "remote group" : "communicator", comm.partners().size() - 1);
}

Status check_unusual_buffer(const void* buffer, Count count, const Datatype* type,
                            const char* name) {
  if (count < 0) return fail(MPI_ERR_COUNT, "the count for %s is negative: %ld", name, count);
  if (!type) return fail(MPI_ERR_TYPE, "the datatype for %s is null, freed or invalid", name);
  if (!type->committed) return fail(MPI_ERR_TYPE, "the datatype for %s is not committed", name);
  Count bytes = 0;
  if (__builtin_mul_overflow(count, type->size, &bytes)) {
    return fail(MPI_ERR_COUNT, "%s is too large: %ld elements of %ld bytes", name, count,
                type->size);
  }
  if (bytes == 0) return {};
  if (buffer == MPI_IN_PLACE) return fail(MPI_ERR_BUFFER, "%s cannot be MPI_IN_PLACE here", name);
  // With MPI_BOTTOM, the datatype holds the addresses.
  if (type->true_lower_bound == 0) return fail(MPI_ERR_BUFFER, "%s is a null pointer", name);
  return {};
}

}  // namespace entry
}  // namespace bulkhead
