#pragma once

#include <cstddef>
#include <span>

namespace bulkhead {

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return {reinterpret_cast<const std::byte*>(&value), sizeof value};
}

}  // namespace bulkhead
