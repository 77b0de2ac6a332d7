// What a rank tells mpiexec, which derives its exit status and its death lines from it. All of it
// works from any thread, allocates nothing, and is harmless under another launcher or none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/base/clock.hpp"

namespace bulkhead {

void report_starting();
// The runtime is up: from here on this rank's death is survivable, and leaving is a failure.
void report_ready();
// The runtime has stopped: leaving is no longer a failure.
void report_finalized();

// In a spawned job: its call stands at the parents' port, who will now see its end for themselves.
void report_called_parents();
// The spawn has succeeded. Until then, a death is shown to the parents as the spawn's error.
void report_joined_parents();

// An error has told the program of this death.
void report_death_shown(std::uint32_t job, std::uint32_t rank);
// A recovery call has dealt with it.
void report_death_dealt_with(std::uint32_t job, std::uint32_t rank);
// The job cannot go on without that process. False if there is no mpiexec to end it.
bool report_fatal_death(std::uint32_t job, std::uint32_t rank, std::string_view message);
// That process is about to be killed or fenced because it was silent.
void report_silent(std::uint32_t job, std::uint32_t rank);

// The failure handler calls it for each death. `is_lowest`: the caller is the lowest living rank
// of its job, and so prints the death's line where no mpiexec does. (When that rank dies, the next
// need not repeat earlier deaths.) `pid` is 0 if unknown.
void report_death_noticed(std::uint32_t job, std::uint32_t rank, int pid, bool silence,
                          bool is_lowest);

// From the service thread. When mpiexec's --timeout is about to expire, asks `describe_waits` for
// one line such as "MPI_Recv on MPI_COMM_WORLD from rank 3, tag 7" (empty: not in the library) and
// passes it on. Gives the time of the next call, or INT64_MAX.
Nanoseconds report_tick(Nanoseconds now, void (*describe_waits)(char* text, std::size_t size));

}  // namespace bulkhead
