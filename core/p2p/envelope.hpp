// Where a message goes, and what it is matched on.
#pragma once

#include "core/engine/communicator.hpp"
#include "core/engine/link.hpp"

namespace bulkhead {

// `rank` may be MPI_PROC_NULL; for a receive, also MPI_ANY_SOURCE, and `tag` MPI_ANY_TAG.
// Tags are from 0 to INT_MAX.
struct Address {
  Communicator& comm;
  int rank;
  int tag;
  Channel channel = Channel::user;

  Peer& peer() const {
    return (channel == Channel::local_collective ? comm.group() : comm.partners()).peer(rank);
  }
};

inline bool is_collective(Channel channel) {
  return channel == Channel::collective || channel == Channel::local_collective;
}

struct Envelope {
  std::uint64_t origin = 0;
  std::uint64_t serial = 0;  // With the channel in its low bits.
  std::int32_t source = 0;
  std::int32_t tag = 0;

  static Envelope of(const Address& address, int source) {
    const Context context = address.comm.context();
    return {context.origin, context.serial | static_cast<std::uint64_t>(address.channel), source,
            address.tag};
  }
  static Envelope of(const Frame& frame) {
    return {frame.words[0], frame.words[1], static_cast<std::int32_t>(frame.words[2]),
            static_cast<std::int32_t>(frame.words[2] >> 32)};
  }
  Frame frame(FrameKind kind) const {
    return {kind,
            {origin, serial,
             std::uint64_t{static_cast<std::uint32_t>(tag)} << 32 |
                 static_cast<std::uint32_t>(source)}};
  }

  bool operator==(const Envelope&) const = default;
  Context context() const { return {origin, serial >> channel_bits << channel_bits}; }
  Channel channel() const { return static_cast<Channel>(serial & ((1U << channel_bits) - 1)); }
  // Tags in a row get chains in a row, which suits the cache. Their upper bits are mixed in, or
  // multiples of a power of two would share a chain.
  std::uint64_t hash() const {
    const auto bits = static_cast<std::uint32_t>(tag);
    const std::uint64_t place = (serial ^ origin) +
                                static_cast<std::uint32_t>(source) * 0x10001ULL +
                                (bits >> 6) * 0x632be5abULL;
    return (place * 0x9e3779b97f4a7c15ULL >> 40) + bits;
  }
};

}  // namespace bulkhead
