// The memory that this process opens to the members of a region.
#pragma once

#include <cstddef>
#include <vector>

#include "core/base/status.hpp"

namespace bulkhead::remote {

class Exposure {
 public:
  // Peers name `address` as `offset`. False if that overlaps what is there. May throw.
  bool add(Count offset, Count bytes, std::byte* address);
  // False if no extent starts at that offset.
  bool remove(Count offset);
  // Null unless the whole range is exposed. Takes any numbers.
  std::byte* locate(Count offset, Count bytes) const;

 private:
  struct Extent {
    Count offset;
    Count bytes;
    std::byte* address;
  };

  std::vector<Extent>::const_iterator first_after(Count offset) const;

  std::vector<Extent> extents_;  // In order of offset.
  std::vector<Count> empty_;     // The offsets of extents with no bytes, which overlap nothing.
};

}  // namespace bulkhead::remote
