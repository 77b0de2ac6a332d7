#include "core/node/kill_switch.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace bulkhead {

Status KillSwitch::open() {
  sender_ = open_sending_socket();
  if (sender_) socket_ = open_private_socket(ticket_.socket);
  if (getpid() == 1) ticket_.launcher = SignalTicket::own();
  if (socket_ && fcntl(socket_.get(), F_SETSIG, getpid() == 1 ? SIGCONT : SIGKILL) == 0 &&
      fcntl(socket_.get(), F_SETOWN, getpid()) == 0 &&
      fcntl(socket_.get(), F_SETFL, O_ASYNC) == 0) {
    return {};
  }
  return fail(class_of_errno(), "cannot open a Unix socket for the other ranks of this machine: %s",
              std::strerror(errno));
}

bool KillSwitch::trip(const Ticket& theirs) const {
  const bool launcher_is_busy = theirs.launcher &&
                                !theirs.launcher.send(sender_, SignalTicket::Request::kill) &&
                                errno == EAGAIN;
  return send_to_private_socket(sender_, theirs.socket, 0, -1, MSG_DONTWAIT) && !launcher_is_busy;
}

}  // namespace bulkhead
