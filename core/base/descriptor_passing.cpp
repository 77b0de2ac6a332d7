// A request brings the socket on which it wants its answer. An answer sent to a name could reach a
// stranger who has taken that name meanwhile.
#include "core/base/descriptor_passing.hpp"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "core/base/library_thread.hpp"
#include "core/base/spare_descriptor.hpp"

namespace bulkhead {
namespace {

struct Offer {
  int descriptor;
  std::uint64_t number;
};

struct DescriptorServer {
  Descriptor socket;
  DescriptorTicket ticket;  // What all offers have in common.
  SpareDescriptor spare;    // For the socket that a request brings.
  std::atomic<bool> is_stopping{false};
  pthread_t thread{};
  std::vector<Offer> offers;
};

constinit struct {
  std::mutex mutex;
  DescriptorServer* server = nullptr;
  // A forked child has no server, and may find the mutex locked for ever.
  std::atomic<pid_t> process{0};
} offering;

void answer_request(const DescriptorServer& server, std::uint64_t number, const Descriptor& asker) {
  const std::lock_guard lock(offering.mutex);
  const auto offer = std::ranges::find(server.offers, number, &Offer::number);
  if (offer == server.offers.end()) return;
  send_parcel(asker, {server.ticket.countersign, number, offer->descriptor});
}

// False if the program has closed the socket.
bool serve_request(const DescriptorServer& server) {
  Parcel request;
  if (!receive_parcel(server.socket, request)) return errno == EAGAIN || errno == ENOMEM;
  const Descriptor asker(request.descriptor);
  if (asker && request.password == server.ticket.socket.password) {
    answer_request(server, request.word, asker);
  }
  return true;
}

void* serve_descriptors(void* argument) {
  auto& server = *static_cast<DescriptorServer*>(argument);
  for (bool is_open = true; is_open;) {
    pollfd source{server.socket.get(), POLLIN, 0};
    poll(&source, 1, -1);
    if (server.is_stopping) break;
    server.spare.lend_to([&] { is_open = serve_request(server); });
  }
  return nullptr;
}

Status start_descriptor_server() {
  auto server = std::make_unique<DescriptorServer>();
  std::uint64_t& countersign = server->ticket.countersign;
  server->socket = open_private_socket(server->ticket.socket);
  if (!server->socket || getrandom(&countersign, sizeof countersign, 0) != sizeof countersign) {
    return fail(class_of_errno(), "cannot open a Unix socket to share memory through: %s",
                std::strerror(errno));
  }
  BULKHEAD_TRY(
      start_library_thread(server->thread, "bulkhead-share", serve_descriptors, server.get()));
  offering.server = server.release();
  offering.process = getpid();
  return {};
}

// Gives the socket on which the answer will come. It closes if the owner dies or has no such offer.
Descriptor send_request(const DescriptorTicket& ticket, Nanoseconds patience) {
  int ends[2] = {-1, -1};
  Descriptor own_end = Descriptor::open([&] {
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? ends[0] : -1;
  });
  const Descriptor other_end(ends[1]);
  if (!own_end || !other_end) return {};
  const Descriptor sender = open_sending_socket();
  if (!sender) return {};
  // The owner's queue may be full.
  const timeval limit{patience / second, std::max<Nanoseconds>(patience % second / 1000, 1)};
  setsockopt(sender.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
  if (send_to_private_socket(sender, ticket.socket, ticket.offer, other_end.get(), 0)) {
    return own_end;
  }
  if (errno == EAGAIN) errno = ETIMEDOUT;
  return {};
}

}  // namespace

Result<DescriptorTicket> offer_descriptor(int descriptor) {
  const std::lock_guard lock(offering.mutex);
  try {
    if (!offering.server) BULKHEAD_TRY(start_descriptor_server());
    DescriptorServer& server = *offering.server;
    auto offer = std::ranges::find(server.offers, descriptor, &Offer::descriptor);
    if (offer == server.offers.end()) {
      std::uint64_t number = 0;
      if (getrandom(&number, sizeof number, 0) != sizeof number) {
        return fail(MPI_ERR_OTHER, "cannot get a random number: %s", std::strerror(errno));
      }
      offer = server.offers.insert(offer, {descriptor, number | 1});  // 0 is no offer.
    }
    return DescriptorTicket{server.ticket.socket, server.ticket.countersign, offer->number};
  } catch (const std::bad_alloc&) {
    return Status{MPI_ERR_NO_MEM};
  }
}

void withdraw_descriptor(int descriptor) {
  if (offering.process != getpid()) return;
  const std::lock_guard lock(offering.mutex);
  if (!offering.server) return;
  std::erase_if(offering.server->offers,
                [&](const Offer& offer) { return offer.descriptor == descriptor; });
}

void stop_offering_descriptors() {
  if (offering.process != getpid()) return;
  std::unique_lock lock(offering.mutex);
  DescriptorServer* const server = std::exchange(offering.server, nullptr);
  if (!server) return;
  server->offers.clear();
  lock.unlock();
  server->is_stopping = true;
  // This wakes the thread, as do the requests that fill its queue.
  if (!send_to_private_socket(server->socket, server->ticket.socket, 0, -1, MSG_DONTWAIT) &&
      errno != EAGAIN) {
    pthread_detach(server->thread);  // It keeps its server, which has nothing more to give.
    return;
  }
  pthread_join(server->thread, nullptr);
  delete server;
}

int fetch_descriptor(const DescriptorTicket& ticket, Nanoseconds patience) {
  errno = ENOENT;
  const Nanoseconds start = monotonic_now();
  const Descriptor socket = ticket ? send_request(ticket, patience) : Descriptor();
  if (!socket) return -1;
  for (pollfd source{socket.get(), POLLIN, 0}; source.revents == 0;) {
    const Nanoseconds left = std::max<Nanoseconds>(patience - (monotonic_now() - start), 0);
    const timespec limit{left / second, left % second};
    const int ready = ppoll(&source, 1, &limit, nullptr);
    if (ready == 0) errno = ETIMEDOUT;
    if (ready <= 0 && errno != EINTR) return -1;
  }
  Parcel answer;
  if (!receive_parcel(socket, answer)) return -1;
  if (answer.password == ticket.countersign && answer.word == ticket.offer) {
    errno = EMFILE;  // If there is no descriptor.
    return answer.descriptor;
  }
  if (answer.descriptor >= 0) close(answer.descriptor);
  errno = EACCES;
  return -1;
}

}  // namespace bulkhead
