#include "core/base/private_socket.hpp"

#include <arpa/inet.h>
#include <linux/filter.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cinttypes>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <iterator>

namespace bulkhead {
namespace {

struct AbstractAddress {
  explicit AbstractAddress(std::uint64_t name) {
    const int length = std::snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
                                     "bulkhead-%016" PRIx64, name);
    size = offsetof(sockaddr_un, sun_path) + 1 + length;
  }
  sockaddr_un address{AF_UNIX, {}};
  socklen_t size;
};

// A parcel as sendmsg and recvmsg want it.
struct ParcelMessage {
  ParcelMessage() {
    header.msg_iov = &body;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = CMSG_LEN(sizeof(int));  // No padding, where a second one would fit.
  }
  ParcelMessage(const ParcelMessage&) = delete;
  ParcelMessage& operator=(const ParcelMessage&) = delete;

  bool send(const Descriptor& socket, const Parcel& parcel, int flags) {
    words[0] = parcel.password;
    words[1] = parcel.word;
    cmsghdr* const rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof(int));
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &parcel.descriptor, sizeof(int));
    header.msg_controllen = parcel.descriptor < 0 ? 0 : sizeof control;
    while (sendmsg(socket.get(), &header, flags | MSG_NOSIGNAL) < 0) {
      if (errno != EINTR) return false;
    }
    return true;
  }

  std::uint64_t words[2] = {};
  iovec body{words, sizeof words};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header{};
};

bool require_password(const Descriptor& socket, std::uint64_t password) {
  std::uint32_t halves[2];
  std::memcpy(halves, &password, sizeof halves);
  // A filter loads words in network order, and drops a datagram that is too short for a load.
  sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(halves[0]), 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ntohl(halves[1]), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
      BPF_STMT(BPF_RET | BPF_K, 0),
  };
  const sock_fprog filter{std::size(steps), steps};
  return setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0;
}

}  // namespace

Descriptor open_sending_socket() {
  return Descriptor::open([] { return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0); });
}

Descriptor open_private_socket(SocketTicket& ticket) {
  Descriptor socket = open_sending_socket();
  if (!socket || getrandom(&ticket, sizeof ticket, 0) != sizeof ticket) return {};
  const AbstractAddress own(ticket.name);
  if (!require_password(socket, ticket.password) ||
      bind(socket.get(), reinterpret_cast<const sockaddr*>(&own.address), own.size) != 0) {
    return {};
  }
  return socket;
}

bool send_to_private_socket(const Descriptor& from, const SocketTicket& to, std::uint64_t word,
                            int descriptor, int flags) {
  AbstractAddress theirs(to.name);
  ParcelMessage message;
  message.header.msg_name = &theirs.address;
  message.header.msg_namelen = theirs.size;
  return message.send(from, {to.password, word, descriptor}, flags);
}

bool send_parcel(const Descriptor& socket, const Parcel& parcel) {
  return ParcelMessage().send(socket, parcel, MSG_DONTWAIT);
}

bool receive_parcel(const Descriptor& socket, Parcel& parcel) {
  const StandardStreamsGuard guard;
  ParcelMessage message;
  const ssize_t got = recvmsg(socket.get(), &message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (got == 0) errno = ECONNRESET;
  if (got <= 0) return false;
  int descriptor = -1;
  const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
  if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int))) {
    std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
  }
  parcel = {message.words[0], message.words[1], above_standard_streams(descriptor)};
  return true;
}

}  // namespace bulkhead
