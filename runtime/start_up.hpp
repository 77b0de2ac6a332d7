// The first and last steps of a start: meeting the launcher, and adopting the user's settings.
#pragma once

#include "core/base/status.hpp"

namespace bulkhead {

// Learns the job. Ends it if a setting is bad, with one message for all ranks.
Status begin_wire_up();
// Once all ranks have connected. From here on the job survives deaths.
void end_wire_up();
// Tells mpiexec if the cause was a rank that did not come in time, which a restart may cure.
void report_failed_wire_up();

}  // namespace bulkhead
