// A datagram socket through which processes of one machine reach each other, whatever their user,
// pid and mount namespaces. Its name is abstract, so no file is left behind, and anyone can see it.
// A socket filter has the kernel drop each datagram that does not begin with the password.
#pragma once

#include <cstdint>

#include "core/base/descriptor.hpp"

namespace bulkhead {

// Both are random. Only those who may use the socket must learn the password.
struct SocketTicket {
  std::uint64_t name = 0;
  std::uint64_t password = 0;
};

// These give an empty descriptor or false, and set errno.

// Fills in the ticket.
Descriptor open_private_socket(SocketTicket& ticket);
// One that can only send.
Descriptor open_sending_socket();
// Sends the password and `word`, and `descriptor` unless it is -1. `flags` are those of send(2).
bool send_to_private_socket(const Descriptor& from, const SocketTicket& to, std::uint64_t word,
                            int descriptor, int flags);

// Two words, and perhaps a descriptor.
struct Parcel {
  std::uint64_t password = 0;
  std::uint64_t word = 0;
  int descriptor = -1;
};
// For a connected socket. Neither waits. The receiver must close the descriptor, which is -1 if
// none came or the process has no room for it.
bool send_parcel(const Descriptor& socket, const Parcel& parcel);
bool receive_parcel(const Descriptor& socket, Parcel& parcel);

}  // namespace bulkhead
