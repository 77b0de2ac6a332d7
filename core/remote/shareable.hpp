// Memory that a process can later export to its neighbours without moving it. All of it is one
// sparse file, in which a byte's offset is its address here.
#pragma once

#include "core/base/shared_segment.hpp"

namespace bulkhead::remote {

// Null if no neighbour could use it, or none is to be had. May throw.
void* allocate_shareable(std::size_t bytes, std::size_t alignment);
void free_shareable(void* block, std::size_t bytes);

bool is_shareable(const void* address, Count bytes);
// An empty ticket if there is no such memory, or it cannot be offered. May throw.
SharedSegment::Ticket offer_shareable();

// A part of a neighbour's shareable memory, mapped here.
class ImportedPages {
 public:
  ImportedPages() = default;
  ImportedPages(const ImportedPages&) = delete;
  ImportedPages& operator=(const ImportedPages&) = delete;
  ~ImportedPages() { unmap(); }

  // Where the neighbour's `address` is here, or null. Maps only if the range is a new one.
  std::byte* map(const SharedSegment& file, Count address, Count bytes);

 private:
  void unmap();

  std::byte* pages_ = nullptr;
  Count first_ = 0;
  Count end_ = 0;
};

}  // namespace bulkhead::remote
