// Reads a function's table in .gcc_except_table, as GCC and Clang write it.
#pragma once

#include <cstdint>

namespace bulkhead::kit {

// What an exception of no C++ type meets at one call.
enum class Passage : std::uint8_t { open, through_catch_all, closed };

// `table` is null for a function that has none. `offset` is the call's, from the function's start.
Passage passage_at(const void* table, std::uintptr_t offset);

}  // namespace bulkhead::kit
