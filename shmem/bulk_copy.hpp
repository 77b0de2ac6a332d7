// The copy behind a put or get between PEs of one machine.
#pragma once

#include "core/remote/access.hpp"

namespace bulkhead::shmem {

void copy_bulk(void* to, const void* from, std::size_t bytes);

inline void copy_data(void* to, const void* from, std::size_t bytes) {
  constexpr std::size_t least_bulk = std::size_t{128} << 10;
  if (bytes >= least_bulk) [[unlikely]]
    return copy_bulk(to, from, bytes);
  remote::copy_bytes(to, from, bytes);
}

}  // namespace bulkhead::shmem
