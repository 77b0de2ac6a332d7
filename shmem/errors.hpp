// The boundary at which a failure reaches a team's handler, or ends the job.
#pragma once

#include <new>

#include "core/engine/lock.hpp"
#include "core/inject/inject.hpp"
#include "shmem/instance.hpp"

namespace bulkhead::shmem {

// For a mistake in the program, which no handler is asked about.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void reject(Call call, const char* format, ...);

// The first step of each call that needs the library to be running.
inline Instance& enter(Call call) {
  on_call(call.name, call.return_address);
  if (!process.running) [[unlikely]]
    reject(call, "called before shmem_init or after shmem_finalize");
  return *process.running;
}

// Null for SHMEM_TEAM_INVALID. Any other handle that names no team ends the job.
Team* find_team(Call call, shmem_team_t handle);

[[gnu::cold]] void reject_device_memory(Call call, const void* pointer, const char* name);

// For a buffer that need not be symmetric.
inline void require_local_buffer(Call call, const void* pointer, const char* name) {
  if (!pointer) [[unlikely]]
    reject(call, "%s is a null pointer", name);
  if (gpu::may_be_in_use()) [[unlikely]]
    reject_device_memory(call, pointer, name);
}

inline void require_pointer(Call call, const void* pointer, const char* name) {
  if (!pointer) [[unlikely]]
    reject(call, "%s is a null pointer", name);
}

// Runs the handler, with no lock held, and gives the SHMEMX_ code.
[[gnu::cold]] int raise_error(Call call, shmem_team_t team, Status status);

// Runs `Status body()` under the engine lock.
template <class Body>
Status attempt(Call call, Body body) {
  const EngineLock lock;
  this_thread.call = call.name;
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return fail(MPI_ERR_NO_MEM, "memory is exhausted");
  }
}

// The same, and an error goes to the team. The handler may `longjmp`, so the caller must hold
// nothing that has a destructor.
template <class Body>
int guarded(Call call, shmem_team_t team, Body body) {
  const Status status = attempt(call, body);
  return status.ok() ? SHMEMX_SUCCESS : raise_error(call, team, status);
}

// The same for `Status body(Team&)`. SHMEM_TEAM_INVALID only gives an error code.
template <class Body>
int on_team(Call call, shmem_team_t handle, Body body) {
  if (handle == SHMEM_TEAM_INVALID) return SHMEMX_ERR_ARG;
  return guarded(call, handle, [&] { return body(*retain(find_team(call, handle))); });
}

}  // namespace bulkhead::shmem
