#include "core/remote/key_grants.hpp"

#include "core/base/bytes.hpp"
#include "core/config/tuning.hpp"
#include "core/remote/reply.hpp"
#include "core/report/trace.hpp"

namespace bulkhead::remote {

void KeyGrants::allow(Count offset, std::span<std::byte> memory) {
  if (!memory.empty()) extents_.push_back({offset, memory});
}

// A key pins the memory, which a window that is hardly used should not pay for.
void KeyGrants::count_request(int rank, Count offset, Count bytes) {
  MemoryPort* const port = memory_port_to(*members_[rank].peer);
  if (!port) return;
  for (std::size_t index = extents_.size(); index-- > 0;) {
    const Extent& extent = extents_[index];
    if (offset < extent.offset || offset - extent.offset > std::ssize(extent.memory) - bytes) {
      continue;
    }
    if (granted_.contains({rank, index}) || ++requests_[rank] < Tuning::rma_requests_before_key) {
      return;
    }
    requests_[rank] = 0;
    return grant(*port, rank, index);
  }
}

void KeyGrants::grant(MemoryPort& port, int rank, std::size_t index) {
  const Member& member = members_[rank];
  const RegionId own = members_.own().region;
  BULKHEAD_TRACE(rma, "region %u: granting a key to its rank %d", own, rank);
  try {
    granted_.insert({rank, index});
    std::vector<std::byte> key = port.grant(key_id(own, index), extents_[index].memory);
    if (key.empty()) return;
    const KeyHead head{extents_[index].offset, index};
    key.insert(key.begin(), bytes_of(head).begin(), bytes_of(head).end());
    send_key(*member.peer->link, member.region, key);
  } catch (const std::bad_alloc&) {
    // Its messages are served as before.
  }
}

bool KeyGrants::is_granted_to(int rank) const {
  const auto first = granted_.lower_bound({rank, 0});
  return first != granted_.end() && first->first == rank;
}

void KeyGrants::withdraw() {
  extents_.clear();
  for (const auto& [rank, index] : std::exchange(granted_, {})) {
    if (MemoryPort* port = memory_port_to(*members_[rank].peer)) {
      port->withdraw_grant(key_id(members_.own().region, index));
    }
  }
}

}  // namespace bulkhead::remote
