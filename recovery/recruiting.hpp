// Replacements by spawn: how new processes come into a crew's pool.
#pragma once

#include <vector>

#include "core/engine/communicator.hpp"

namespace bulkhead::kit {

// Collective over both sides of a spawn, with one outcome at all survivors. Gives a communicator of
// the veterans followed by the recruits, who get the veterans' `briefing`. Null if that failed.
Ref<Communicator> enlist(Communicator& both_sides, bool is_recruit, std::vector<Count>& briefing);

}  // namespace bulkhead::kit
