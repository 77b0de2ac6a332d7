// How the ranks of a machine kill one another. A pid would not do: it means another process in
// another pid namespace, or once it has been used again. Nor can a pidfd reach into a sibling
// namespace. So each rank has a private socket, and has asked the kernel to kill it when a datagram
// arrives there. That works while it is stopped, and can reach no other process.
#pragma once

#include "core/base/private_socket.hpp"
#include "core/base/status.hpp"

namespace bulkhead {

class KillSwitch {
 public:
  Status open();
  const SocketTicket& ticket() const { return ticket_; }

  // Does not wait. The first process of a pid namespace cannot be killed from inside or beside it.
  // It is continued instead, and must then end itself.
  bool trip(const SocketTicket& theirs) const;

 private:
  SocketTicket ticket_;
  Descriptor socket_;
  Descriptor sender_;  // Opened early, since the process may have run out of descriptors later.
};

}  // namespace bulkhead
