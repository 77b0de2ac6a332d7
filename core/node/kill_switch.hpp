// How the ranks of a machine kill one another. A pid would not do: it means another process in
// another pid namespace, or once it has been used again. Nor can a pidfd reach into a sibling
// namespace. So each rank has a private socket, and has asked the kernel to kill it when a datagram
// arrives there. That works while it is stopped, and can reach no other process.
#pragma once

#include "core/base/private_socket.hpp"
#include "core/base/status.hpp"
#include "core/report/signal_ticket.hpp"

namespace bulkhead {

class KillSwitch {
 public:
  struct Ticket {
    SocketTicket socket;
    SignalTicket launcher;  // Only of the first process of a pid namespace.
  };

  Status open();
  const Ticket& ticket() const { return ticket_; }

  // Does not wait; false if it should be tried again. The first process of a pid namespace cannot
  // be killed from inside or beside it, so its mpiexec is asked to. It is also continued, and then
  // ends itself, which serves under another launcher.
  bool trip(const Ticket& theirs) const;

 private:
  Ticket ticket_;
  Descriptor socket_;
  Descriptor sender_;  // Opened early, since the process may have run out of descriptors later.
};

}  // namespace bulkhead
