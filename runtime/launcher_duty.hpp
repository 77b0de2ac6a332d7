// What the service thread does for the launcher: timed injections, and saying what this rank waits
// for when the job times out.
#pragma once

namespace bulkhead {

void start_launcher_duty();
void stop_launcher_duty();

}  // namespace bulkhead
