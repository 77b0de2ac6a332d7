// A network's own way to a peer's memory, which needs no work by the peer's library. Keys are for
// one peer and one stretch of memory, and end when the link closes. Nothing here throws unless it
// says so.
#pragma once

#include "core/engine/link.hpp"

namespace bulkhead {

class MemoryPort {
 public:
  // Chosen by each end for itself.
  using KeyId = std::uint64_t;

  // At the target. Gives the key for the peer, which is empty if the network refuses. May throw.
  virtual std::vector<std::byte> grant(KeyId id, std::span<std::byte> memory) = 0;
  // The peer must have no access under way.
  virtual void withdraw_grant(KeyId id) = 0;

  // At the origin. Gives how many bytes the key opens, or 0. May throw.
  virtual Count accept_key(KeyId id, std::span<const std::byte> key) = 0;
  virtual void drop_key(KeyId id) = 0;
  virtual bool has_room() const = 0;
  // Each takes one loan, and gives it back when it is done or the link has closed; perhaps at once.
  // False, with nothing done, if the network cannot use the buffer.
  virtual bool put(KeyId id, Count offset, Data from, Loan& loan) = 0;
  virtual bool get(KeyId id, Count offset, Data into, Loan& loan) = 0;
  // Is done once all earlier accesses have taken effect.
  virtual void confirm(Loan& loan) = 0;

 protected:
  ~MemoryPort() = default;
};

inline MemoryPort* memory_port_to(const Peer& peer) {
  return peer.link && !peer.cut_off ? peer.link->memory_port : nullptr;
}

}  // namespace bulkhead
