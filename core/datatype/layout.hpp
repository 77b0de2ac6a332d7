// The committed form of a type: nested loops over runs of bytes, with no trace of element types.
#pragma once

#include <vector>

#include "core/datatype/datatype.hpp"

namespace bulkhead {

// `count` repetitions, `stride` bytes apart from `displacement` on, of either one run of bytes or
// a list of earlier steps. Steps refer to each other by index, so a part that a type uses many
// times is stored once.
struct Step {
  Count displacement = 0;
  Count count = 1;
  Count stride = 0;
  Count size = 0;   // Of one repetition, packed. Never 0.
  Count start = 0;  // Where it begins in the packed form of the list that it is in.
  std::uint32_t first_child = 0;
  std::uint32_t children = 0;

  bool is_run() const { return children == 0; }
  bool is_single_run() const { return children == 0 && count == 1; }
};

// Gives the outermost step of a type that has data, and adds those within it to `inner`. May throw.
Step flatten(const Datatype& type, std::vector<Step>& inner);

}  // namespace bulkhead
