// The header of every message.
#pragma once

#include <cstddef>

#include "transports/network/endpoint_address.hpp"
#include "transports/network/wire.hpp"

namespace bulkhead::rdma {

struct MessageHeader {
  enum class Kind : std::uint16_t {
    hello,  // Each end says these two once. See handshake.cpp.
    ready,
    frames,  // Whole frames follow, as in wire.hpp.
    body,    // One frame's header follows, and then the key with which to read its payload.
  };

  std::uint64_t sender = 0;
  std::uint64_t proof = 0;
  std::uint32_t sequence = 0;  // On its lane.
  Kind kind = Kind::hello;
  std::uint16_t lane = 0;
};

// What the two ends of a link tell each other, as frames on the recovery lane, each with a number.
enum class Signal : std::uint8_t {
  receipt,     // The total weight of the data lane's messages delivered so far.
  body_done,   // The body with this sequence number will not be read any further.
  withdrawal,  // It need not be.
  ping,        // Asks for a pong, once so many messages of the data lane have arrived.
  pong,
  goodbye,  // So many messages of the data lane were sent, and no more will be.
};

// The engine sends only control messages on the recovery lane, so this kind is free there.
inline constexpr FrameKind signal_frame = FrameKind::credit;

// A message's weight for flow control: about the KiB that its receiver may have to keep. `size` is
// without the header.
inline std::uint32_t weight_of(MessageHeader::Kind kind, std::size_t size) {
  return kind == MessageHeader::Kind::frames ? 1 + size / 1024 : 1;
}

// Shows that the sender holds the receiver's key.
inline std::uint64_t proof_for(ProcessName sender, const Peer& receiver) {
  return proof_of(address_key(receiver.endpoint_address), bytes_of(sender.packed()));
}

}  // namespace bulkhead::rdma
