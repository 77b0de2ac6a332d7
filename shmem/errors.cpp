#include "shmem/errors.hpp"

#include <cstdarg>
#include <cstdio>

#include "core/staging/driver_search.hpp"
#include "runtime/abort.hpp"

namespace bulkhead::shmem {
namespace {

int public_code(int code) {
  switch (code) {
    case MPIX_ERR_PROC_FAILED:
      return SHMEMX_ERR_PE_FAILED;
    case MPIX_ERR_REVOKED:
      return SHMEMX_ERR_REVOKED;
    case MPI_ERR_NO_MEM:
      return SHMEMX_ERR_NO_MEM;
    default:
      return SHMEMX_ERR_OTHER;
  }
}

}  // namespace

void reject(Call call, const char* format, ...) {
  char text[400];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  abort_job(1, "%s: %s", call.name, text);
}

void reject_device_memory(Call call, const void* pointer, const char* name) {
  if (!gpu::driver()) {
    const EngineLock lock;
    notice_gpu_driver();
  }
  if (gpu::is_device_memory(pointer)) {
    reject(call, "%s is in a GPU's device memory, which only MPI's calls take", name);
  }
}

Team* find_team(Call call, shmem_team_t handle) {
  if (handle == SHMEM_TEAM_INVALID) return nullptr;
  Team* const team = process.running->teams.find(handle);
  if (!team) reject(call, "the team was never made, or has been destroyed");
  return team;
}

int raise_error(Call call, shmem_team_t team, Status status) {
  shmemx_errhandler_t handler = nullptr;
  void* argument = nullptr;
  {
    const EngineLock lock;
    process.running->failures.abort_without_handler();
    if (const Team* found = process.running->teams.find(team)) {
      handler = found->handler;
      argument = found->handler_argument;
    }
  }
  const char* cause = take_cause(status.code);
  if (status.code == MPIX_ERR_REVOKED) cause = "the team has been revoked";
  if (status.code == MPI_ERR_TRUNCATE) reject(call, "the PEs gave different sizes");
  if (!handler) reject(call, "%s", *cause ? cause : "the call could not be completed");
  const int code = per_thread.last_error = public_code(status.code);
  handler(team, code, argument);
  return code;
}

}  // namespace bulkhead::shmem
