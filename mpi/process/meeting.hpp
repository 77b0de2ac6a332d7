// How two sides come to share an intercommunicator, for spawn, connect, accept and join alike.
#pragma once

#include "mpi/process/line.hpp"

namespace bulkhead {

// The root's way to the other side.
class Rendezvous {
 public:
  // Gives a socket that stays open as long as this object. `own`: whether this side is sound so
  // far; if not, the other is only to be told so. May throw.
  virtual Result<int> reach(Status own, const Patience& patience) = 0;
  // Whether to reach for another, if the other end hangs up before it has said anything.
  virtual bool has_alternatives() const { return false; }
  // Whether the other root is in its call too, once it has been reached.
  virtual bool is_simultaneous() const { return true; }

 protected:
  ~Rendezvous() = default;
};

// Collective over `comm`, with one outcome at all of its survivors. If the other side could
// succeed where this one fails, it finds its intercommunicator revoked.
Result<Ref<Communicator>> meet(Communicator& comm, int root, Rendezvous& rendezvous);

}  // namespace bulkhead
