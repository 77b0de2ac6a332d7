#include "core/remote/segments.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/base/pages.hpp"
#include "core/config/settings.hpp"
#include "core/engine/engine.hpp"
#include "core/remote/export_table.hpp"

namespace bulkhead::remote {

Result<SharedSegment> open_segment_of(const Communicator& comm, int rank,
                                      const SharedSegment::Ticket& ticket,
                                      SharedSegment::Mapping mapping) {
  for (;;) {
    auto segment = [&] {
      const Unlocked unlocked;
      return SharedSegment::open(ticket, second, mapping);
    }();
    const bool may_come = comm.group().peer(rank).alive() && !comm.revoked();
    if (segment.status().code != MPI_ERR_PENDING || !may_come) return segment;
  }
}

Segments::Segments(Members& members)
    : members_(members),
      table_bytes_(whole_pages(LockTable::bytes_for(members.size()) +
                               ExportTable::bytes_for(members.size()))) {
  const auto on_machine = std::ranges::count_if(
      members.comm().group().members(), [](const Peer* peer) { return peer->local_rank >= 0; });
  neighbours_.reserve(on_machine);
  has_neighbours_ = on_machine > 1 && settings().allows_shm;
}

Status Segments::create(Count bytes) {
  auto segment = SharedSegment::create(table_bytes_ + bytes);
  if (!segment) return segment.status();
  BULKHEAD_TRY(segment->back(0, table_bytes_));
  if (has_neighbours_) BULKHEAD_TRY(segment->offer());
  own_ = std::move(*segment);
  own_.exclude_from_core_files();
  members_[members_.own_rank()].tables = own_.base();
  return {};
}

Status Segments::map_over(void* address, Count offset, Count bytes) const {
  if (mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, own_.descriptor(),
           static_cast<off_t>(table_bytes_) + offset) != MAP_FAILED) {
    return {};
  }
  return fail(MPI_ERR_NO_MEM, "cannot map shared memory: %s", std::strerror(errno));
}

void Segments::map(int rank, const SharedSegment::Ticket& ticket, bool holds_memory) {
  if (members_[rank].peer->local_rank < 0 || !settings().allows_shm) return;
  if (ticket.bytes < table_bytes_) return;
  auto segment = open_segment_of(members_.comm(), rank, ticket);
  if (!segment) return;
  segment->close_descriptor();
  segment->exclude_from_core_files();
  members_[rank].tables = segment->base();
  if (holds_memory) members_.set_memory(rank, segment->base() + table_bytes_);
  if (holds_memory) engine().node.own_slot().maps_windows.store(true);
  neighbours_.push_back(std::move(*segment));
}

// Mapping any part of a segment keeps all of its pages. Punching them out would show zeros to a
// rank that does not know of the death yet.
void Segments::let_go_of(int rank) {
  const auto segment = std::ranges::find(neighbours_, members_[rank].tables, &SharedSegment::base);
  if (segment == neighbours_.end() || segment->ticket().bytes == table_bytes_) return;
  const std::size_t bytes = segment->ticket().bytes;
  void* const copy = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (copy == MAP_FAILED) return;
  std::memcpy(copy, segment->base(), table_bytes_);
  if (mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, segment->base()) == MAP_FAILED) {
    munmap(copy, bytes);
  }
}

}  // namespace bulkhead::remote
