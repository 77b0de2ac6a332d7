// Slurm's PMI-2, for sites that have no pmix plugin. Its client library is loaded when needed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/clock.hpp"
#include "core/base/status.hpp"

namespace bulkhead::pmi2 {

inline constexpr char library_name[] = "libpmi2.so.0";
inline constexpr char library_advice[] =
    "Install it (libpmi2-0 on Debian, slurm-libpmi on RHEL), or put its folder in LD_LIBRARY_PATH";

// Whether the environment names a PMI-2 server of Slurm's.
bool server_named();

// Slurm gives a task one connection, which cannot be opened again. So it is never closed: unlike
// the pmix plugin, this one does not mind if a connected task dies.
Status connect();

// While connected.
int own_rank();
int job_size();
// Others can read it after the next fence.
Status put(const std::string& key, std::span<const std::byte> value);
Result<std::vector<std::byte>> bytes(int rank, const std::string& key);
// `timeout` 0: none.
Status fence(Nanoseconds timeout);
bool fence_has_timed_out();

// Has Slurm kill the step, and calls `leave`, which must end the process. Returns only if it cannot
// connect.
void abort(void (*leave)());

}  // namespace bulkhead::pmi2
