#pragma once

#include <unistd.h>

#include <cstddef>

namespace bulkhead {

inline std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }

inline std::size_t whole_pages(std::size_t bytes) {
  const std::size_t page = page_bytes();
  return (bytes + page - 1) / page * page;
}

}  // namespace bulkhead
