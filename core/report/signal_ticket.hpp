// The first process of a pid namespace can be killed or stopped only from an enclosing one. So
// mpiexec, or its proxy, does that to a rank for whoever holds the rank's ticket.
#pragma once

#include <sys/socket.h>

#include <cstdlib>
#include <string>

#include "core/base/private_socket.hpp"

namespace bulkhead {

struct SignalTicket {
  static constexpr char variable[] = "_BULKHEAD_SIGNALS";
  enum class Request : std::uint8_t { kill, stop };

  // Empty if this process has no mpiexec.
  static SignalTicket own() {
    SignalTicket ticket;
    char* text = std::getenv(variable);
    for (std::uint64_t* field : {&ticket.socket.name, &ticket.socket.password, &ticket.process}) {
      if (text) *field = std::strtoull(text, &text, 10);
    }
    return ticket;
  }
  explicit operator bool() const { return socket.name != 0; }
  std::string text() const {
    return std::to_string(socket.name) + " " + std::to_string(socket.password) + " " +
           std::to_string(process);
  }

  // Does not wait for the signal.
  bool send(const Descriptor& from, Request request) const {
    const std::uint64_t word = process << 1 | static_cast<std::uint64_t>(request);
    return send_to_private_socket(from, socket, word, -1, MSG_DONTWAIT);
  }
  static std::uint64_t process_in(std::uint64_t word) { return word >> 1; }
  static Request request_in(std::uint64_t word) { return static_cast<Request>(word & 1); }

  SocketTicket socket;
  std::uint64_t process = 0;  // The launcher's number for the rank.
};

}  // namespace bulkhead
