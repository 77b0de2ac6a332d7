// A systematic Reed-Solomon code over GF(2^8), with ISA-L's polynomial. It does no I/O.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace bulkhead::kit {

// A stripe has `parities` blocks of parity, and then blocks of data. Gives the factor of each of
// the `known` blocks in the sum that is block `wanted`. As many are known as there are of data.
// The first parity block is the plain XOR.
std::vector<std::uint8_t> recipe_for(int wanted, std::span<const int> known, int parities);

// The two functions that are used, or nulls where the library is not installed.
struct IsaL {
  static IsaL load();

  void (*make_tables)(int sources, int rows, std::uint8_t* factors, std::uint8_t* tables) = nullptr;
  void (*update)(int bytes, int sources, int rows, int source, std::uint8_t* tables,
                 const std::byte* from, std::byte** to) = nullptr;
};

// Adds `factor` times each byte of `from` to that of `to`.
void add_multiple(const IsaL& isa_l, std::uint8_t factor, std::span<const std::byte> from,
                  std::byte* to);

}  // namespace bulkhead::kit
