// Gives members on other machines remote keys, with which they put and get by RDMA.
#pragma once

#include <set>
#include <span>
#include <vector>

#include "core/engine/memory_port.hpp"
#include "core/remote/members.hpp"

namespace bulkhead::remote {

// In a message that grants a key, this comes before the network's own.
struct KeyHead {
  Count offset = 0;         // Of the memory that the key opens.
  std::uint64_t index = 0;  // Among the region's keys.
};

inline MemoryPort::KeyId key_id(RegionId region, std::uint64_t index) {
  return std::uint64_t{region} << 32 | static_cast<std::uint32_t>(index);
}

class KeyGrants {
 public:
  // May throw.
  explicit KeyGrants(const Members& members) : members_(members), requests_(members.size()) {}
  KeyGrants(const KeyGrants&) = delete;
  KeyGrants& operator=(const KeyGrants&) = delete;
  ~KeyGrants() { withdraw(); }

  // Allows keys to this memory, which is exposed at `offset`. It may include what was allowed
  // before. RDMA keeps no order and wakes nobody. May throw.
  void allow(Count offset, std::span<std::byte> memory);
  // A member has sent a contiguous put or get. After a few it is sent a key.
  void count_request(int rank, Count offset, Count bytes);
  bool is_granted_to(int rank) const;
  // Once all members have flushed, or after `Exports::withdraw_all`.
  void withdraw();

 private:
  struct Extent {
    Count offset;
    std::span<std::byte> memory;
  };

  void grant(MemoryPort& port, int rank, std::size_t index);

  const Members& members_;
  std::vector<Extent> extents_;
  std::vector<std::uint8_t> requests_;             // By rank, since its last key.
  std::set<std::pair<int, std::size_t>> granted_;  // Ranks, and indices of extents.
};

}  // namespace bulkhead::remote
