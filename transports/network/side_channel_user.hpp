// A link of another transport that keeps a TCP link beside it. The TCP transport gives that link
// the peer's connections.
#pragma once

#include "core/engine/link.hpp"

namespace bulkhead {

// On the TCP link's recovery lane, where the engine sends only control messages.
inline constexpr FrameKind side_channel_frame = FrameKind::cancel_reply;

class SideChannelUser {
 public:
  // Null if memory is short.
  virtual Link* side_link() = 0;
  virtual void on_side_frame(const Frame& frame, std::span<const std::byte> payload) = 0;

 protected:
  ~SideChannelUser() = default;
};

}  // namespace bulkhead
