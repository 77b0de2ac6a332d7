#include "mpi/process/line.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "core/engine/progress.hpp"

namespace bulkhead {

Status wait_for_sockets(std::span<pollfd> sockets, const Patience& patience) {
  constexpr int slice_milliseconds = 20;
  int ready = 0;
  {
    const Unlocked unlocked;  // The service thread takes over.
    ready = poll(sockets.data(), sockets.size(), slice_milliseconds);
  }
  if (ready > 0) return {};
  if (patience.comm) {
    progress();
    if (patience.comm->revoked()) return patience.comm->explain(MPIX_ERR_REVOKED);
  }
  if (monotonic_now() < patience.deadline) return {};
  return fail(MPI_ERR_PORT, "the other side did not come in time");
}

Status transfer(int socket, std::span<const std::byte> out, std::span<std::byte> in,
                const Patience& patience) {
  const auto is_broken = [](ssize_t moved) {
    return moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR);
  };
  for (;;) {
    const ssize_t sent =
        out.empty() ? 0 : send(socket, out.data(), out.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!out.empty() && is_broken(sent)) break;
    const ssize_t got = in.empty() ? 0 : recv(socket, in.data(), in.size(), MSG_DONTWAIT);
    if (!in.empty() && is_broken(got)) break;
    out = out.subspan(std::max<ssize_t>(sent, 0));
    in = in.subspan(std::max<ssize_t>(got, 0));
    if (out.empty() && in.empty()) return {};
    pollfd wanted{socket,
                  static_cast<short>((out.empty() ? 0 : POLLOUT) | (in.empty() ? 0 : POLLIN)), 0};
    BULKHEAD_TRY(wait_for_sockets({&wanted, 1}, patience));
  }
  return fail(MPIX_ERR_PROC_FAILED, "the other side's root has gone");
}

}  // namespace bulkhead
