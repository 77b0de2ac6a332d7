#include "recovery/exception_table.hpp"

#include <cstring>

namespace bulkhead::kit {
namespace {

// DWARF's pointer encodings.
constexpr std::uint8_t omitted = 0xff, leb128 = 1, size_mask = 7;

std::size_t width_of(std::uint8_t encoding) {
  const int size = encoding & size_mask;
  return size == 0 ? sizeof(void*) : std::size_t{1} << (size - 1);
}

struct TableReader {
  std::uint8_t byte() { return *at++; }

  std::uint64_t number(bool is_signed = false) {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const std::uint8_t part = byte();
      value |= std::uint64_t{part & 0x7fU} << shift;
      if (part & 0x80) continue;
      return is_signed && (part & 0x40) ? value | ~std::uint64_t{0} << (shift + 7) : value;
    }
  }

  std::uint64_t encoded(std::uint8_t encoding) {
    if ((encoding & size_mask) == leb128) return number();
    std::uint64_t value = 0;  // The kit is built only where that is little-endian.
    std::memcpy(&value, at, width_of(encoding));
    at += width_of(encoding);
    return value;
  }

  const std::uint8_t* at;
};

// Each action is a filter, which counts back from the end of `types`, and the distance to the next.
Passage follow_actions(TableReader actions, const std::uint8_t* types, std::uint8_t type_encoding) {
  for (;;) {
    const auto filter = static_cast<std::int64_t>(actions.number(true));
    if (filter < 0) return Passage::closed;  // `throw()`, or a list of types.
    if (filter > 0 && types &&
        TableReader{types - filter * width_of(type_encoding)}.encoded(type_encoding) == 0) {
      return Passage::through_catch_all;
    }
    const auto distance = static_cast<std::int64_t>(TableReader(actions).number(true));
    if (distance == 0) return Passage::open;
    actions.at += distance;
  }
}

}  // namespace

Passage passage_at(const void* table, std::uintptr_t offset) {
  if (!table) return Passage::open;
  TableReader reader{static_cast<const std::uint8_t*>(table)};
  if (const std::uint8_t encoding = reader.byte(); encoding != omitted) reader.encoded(encoding);
  const std::uint8_t type_encoding = reader.byte();
  const std::uint64_t to_types = type_encoding == omitted ? 0 : reader.number();
  const std::uint8_t* const types = type_encoding == omitted ? nullptr : reader.at + to_types;
  const std::uint8_t encoding = reader.byte();
  const std::uint64_t to_actions = reader.number();
  const std::uint8_t* const actions = reader.at + to_actions;
  while (reader.at < actions) {
    const std::uint64_t start = reader.encoded(encoding);
    const std::uint64_t length = reader.encoded(encoding);
    reader.encoded(encoding);  // The landing pad.
    const std::uint64_t action = reader.number();
    if (offset < start || offset - start >= length) continue;
    return action == 0 ? Passage::open
                       : follow_actions({actions + action - 1}, types, type_encoding);
  }
  return Passage::closed;  // A call that is not listed must not throw.
}

}  // namespace bulkhead::kit
