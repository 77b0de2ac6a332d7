// Temporary buffers that are all given back at once, and whose memory is kept for the next use.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/base/status.hpp"

namespace bulkhead {

class Scratch {
 public:
  // Aligned to 64 bytes. May throw.
  std::byte* take(Count bytes);
  // Keeps at most `kept_bytes`.
  void reset(Count kept_bytes);

 private:
  std::unique_ptr<std::byte[]> block_;
  std::vector<std::unique_ptr<std::byte[]>> outgrown_;
  Count capacity_ = 0;
  Count used_ = 0;
  Count taken_ = 0;
  Count expected_ = 0;  // What the last use took, so that one block serves a repeat.
};

}  // namespace bulkhead
