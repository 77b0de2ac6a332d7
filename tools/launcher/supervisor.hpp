// Runs a job to its end.
#pragma once

#include "core/launch/inject_plan.hpp"
#include "tools/launcher/options.hpp"

namespace bulkhead {

// Gives mpiexec's exit status.
int supervise(const Options& options, bool ends_at_first_death,
              const std::vector<Injection>& injections);

}  // namespace bulkhead
