// The C++ types behind the less common representations.
#pragma once

#include <cstddef>
#include <cstring>

namespace bulkhead {

#ifdef __SIZEOF_FLOAT128__
using Float128 = __float128;
#else
using Float128 = long double;
static_assert(__LDBL_MANT_DIG__ == 113);
#endif

template <class T>
T load_unaligned(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store_unaligned(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

}  // namespace bulkhead
