// The forms of a computation's name. See computation.hpp.
#pragma once

#include <string>

#include "core/base/status.hpp"

namespace bulkhead::kit {

// A job may run several computations of one name in turn. Each after the first has its number
// added.
std::string numbered_name(const std::string& name, Count earlier_runs);
std::string_view without_number(std::string_view name);
// For a message.
std::string describe_name(std::string name);

}  // namespace bulkhead::kit
