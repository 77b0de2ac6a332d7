// Deaths that come after the work is done, and that the program has said do not matter.
#pragma once

#include "core/engine/group.hpp"

namespace bulkhead::kit {

// From now on no death of a member, the caller's own included, spoils the job's exit status.
void ignore_deaths_of(const Group& members);

}  // namespace bulkhead::kit
