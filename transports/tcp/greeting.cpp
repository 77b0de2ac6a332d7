#include "transports/tcp/greeting.hpp"

#include <sys/socket.h>

#include <cerrno>

namespace bulkhead::tcp {

Greeting Greeting::make(Kind kind, Lane lane, ProcessName caller, const Peer& listener) {
  Greeting greeting{kind, static_cast<std::uint32_t>(lane), caller.packed(),
                    listener.name.packed()};
  greeting.proof = proof_of(card_key(listener.card), bytes_of(greeting));
  return greeting;
}

bool Greeting::send(int socket) const {
  return ::send(socket, this, sizeof *this, MSG_NOSIGNAL) == sizeof *this;
}

GreetingReader::Outcome GreetingReader::read(int socket) {
  const ssize_t got =
      recv(socket, reinterpret_cast<std::byte*>(&greeting_) + size_, sizeof greeting_ - size_, 0);
  if (got == 0 || (got < 0 && errno != EAGAIN)) return Outcome::hung_up;
  if (got > 0) size_ += got;
  return size_ == sizeof greeting_ ? Outcome::complete : Outcome::needs_more;
}

}  // namespace bulkhead::tcp
