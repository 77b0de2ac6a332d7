#include "recovery/erasure_code.hpp"

#include <dlfcn.h>

#include <array>
#include <cstring>
#include <utility>

namespace bulkhead::kit {
namespace {

using Row = std::vector<std::uint8_t>;

class GaloisField {
 public:
  constexpr GaloisField() {
    for (unsigned exponent = 0, power = 1; exponent < order; ++exponent) {
      powers_[exponent] = static_cast<std::uint8_t>(power);
      logarithms_[power] = static_cast<std::uint8_t>(exponent);
      power = power << 1 ^ (power >> 7) * 0x11d;
    }
  }

  std::uint8_t product(unsigned left, unsigned right) const {
    return left && right ? powers_[(logarithms_[left] + logarithms_[right]) % order] : 0;
  }
  std::uint8_t quotient(unsigned left, unsigned right) const {
    return left ? powers_[(logarithms_[left] + order - logarithms_[right]) % order] : 0;
  }

 private:
  static constexpr unsigned order = 255;

  std::array<std::uint8_t, order> powers_{};
  std::array<std::uint8_t, order + 1> logarithms_{};
};
constexpr GaloisField field;

// The factor of data block `column` in `block`. The parity rows are a Cauchy matrix, whose columns
// are scaled to begin with 1; so any choice of blocks is independent.
std::uint8_t factor_in(int block, int column, int parities) {
  const int position = parities + column;
  return block < parities ? field.quotient(position, position ^ block) : block == position;
}

}  // namespace

// By Gauss and Jordan, with one equation for each data block.
std::vector<std::uint8_t> recipe_for(int wanted, std::span<const int> known, int parities) {
  const std::size_t size = known.size();
  std::vector<Row> equations(size);
  for (int column = 0; Row & equation : equations) {
    for (const int block : known) equation.push_back(factor_in(block, column, parities));
    equation.push_back(factor_in(wanted, column++, parities));
  }
  for (std::size_t pivot = 0; pivot < size; ++pivot) {
    std::size_t chosen = pivot;
    while (equations[chosen][pivot] == 0) ++chosen;
    std::swap(equations[pivot], equations[chosen]);
    for (std::size_t other = 0; other < size; ++other) {
      const unsigned multiple = field.quotient(equations[other][pivot], equations[pivot][pivot]);
      for (std::size_t at = pivot; at <= size && other != pivot && multiple != 0; ++at) {
        equations[other][at] ^= field.product(multiple, equations[pivot][at]);
      }
    }
  }
  Row recipe(size);
  for (std::size_t at = 0; at < size; ++at) {
    recipe[at] = field.quotient(equations[at][size], equations[at][at]);
  }
  return recipe;
}

IsaL IsaL::load() {
  void* library = dlopen("libisal.so.2", RTLD_NOW | RTLD_LOCAL);
  if (!library) return {};
  const IsaL found{reinterpret_cast<decltype(make_tables)>(dlsym(library, "ec_init_tables")),
                   reinterpret_cast<decltype(update)>(dlsym(library, "ec_encode_data_update"))};
  return found.make_tables && found.update ? found : IsaL{};
}

void add_multiple(const IsaL& isa_l, std::uint8_t factor, std::span<const std::byte> from,
                  std::byte* to) {
  if (isa_l.update) {
    alignas(32) std::uint8_t tables[32];
    isa_l.make_tables(1, 1, &factor, tables);
    return isa_l.update(static_cast<int>(from.size()), 1, 1, 0, tables, from.data(), &to);
  }
  using Lanes [[gnu::vector_size(16)]] = std::uint64_t;
  for (Lanes sum, term; factor == 1 && from.size() >= sizeof sum; to += sizeof sum) {
    std::memcpy(&sum, to, sizeof sum);
    std::memcpy(&term, from.data(), sizeof term);
    sum ^= term;
    std::memcpy(to, &sum, sizeof sum);
    from = from.subspan(sizeof sum);
  }
  std::array<std::byte, 256> products{};
  for (unsigned byte = 0; byte < products.size(); ++byte) {
    products[byte] = std::byte{field.product(factor, byte)};
  }
  for (const std::byte byte : from) *to++ ^= products[std::to_integer<unsigned>(byte)];
}

}  // namespace bulkhead::kit
