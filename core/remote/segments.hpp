// A region's shared-memory segments: this process's own, and its neighbours' as mapped here. Each
// starts with its owner's tables, and may go on with memory for the program.
#pragma once

#include <vector>

#include "core/base/shared_segment.hpp"
#include "core/remote/members.hpp"

namespace bulkhead::remote {

// Asks that member for a segment that it has offered. While it is stopped, this waits for it to go
// on or die, or for a revoke, and lets go of the engine lock.
Result<SharedSegment> open_segment_of(
    const Communicator& comm, int rank, const SharedSegment::Ticket& ticket,
    SharedSegment::Mapping mapping = SharedSegment::Mapping::whole);

class Segments {
 public:
  // May throw.
  explicit Segments(Members& members);

  // Makes the own segment, with address space for `bytes` at `own_memory`.
  Status create(Count bytes);
  std::byte* own_memory() const { return own_.base() + table_bytes_; }
  const SharedSegment::Ticket& ticket() const { return own_.ticket(); }

  // Puts pages behind a part of `own_memory`.
  Status back(Count offset, Count bytes) const { return own_.back(table_bytes_ + offset, bytes); }
  // Maps whole pages of `own_memory` a second time, in place of what is at `address`.
  Status map_over(void* address, Count offset, Count bytes) const;
  // Those two no longer work afterwards, and no further neighbour can map the segment.
  void close_descriptor() { own_.close_descriptor(); }

  // Maps another member's segment if it can, and enters it in that member's row.
  void map(int rank, const SharedSegment::Ticket& ticket, bool holds_memory);

  // Puts private memory in place of a dead member's segment, with a copy of its tables only.
  void let_go_of(int rank);

 private:
  Members& members_;
  std::size_t table_bytes_;
  bool has_neighbours_;
  SharedSegment own_;
  std::vector<SharedSegment> neighbours_;  // Has room for all.
};

}  // namespace bulkhead::remote
