#include "core/base/descriptor_passing.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "core/base/shared_segment.hpp"
#include "core/node/kill_switch.hpp"

namespace bulkhead {
namespace {

constexpr Nanoseconds long_enough = 60 * second;

int error_of_fetch(const DescriptorTicket& ticket, Nanoseconds patience = long_enough) {
  const Descriptor copy(fetch_descriptor(ticket, patience));
  return copy ? 0 : errno;
}

// Runs `prepare`, and then stays stopped until it is killed.
template <class Ticket>
class StoppedChild {
 public:
  template <class Prepare>
  explicit StoppedChild(Prepare prepare) {
    int ends[2];
    REQUIRE(pipe(ends) == 0);
    if ((pid = fork()) == 0) {
      ticket = prepare();
      if (write(ends[1], &ticket, sizeof ticket) > 0) raise(SIGSTOP);
      _exit(0);
    }
    close(ends[1]);
    CHECK(read(ends[0], &ticket, sizeof ticket) == sizeof ticket);
    close(ends[0]);
    CHECK(WIFSTOPPED(next_status()));
  }

  int next_status() const {
    int status = 0;
    waitpid(pid, &status, WUNTRACED);
    return status;
  }

  Ticket ticket;
  pid_t pid = 0;
};

TEST_CASE("a descriptor goes only to the holder of its whole ticket, and only while offered") {
  const Descriptor file(memfd_create("test", MFD_CLOEXEC));
  REQUIRE(ftruncate(file.get(), 4711) == 0);
  const DescriptorTicket ticket = *offer_descriptor(file.get());
  CHECK(lseek(Descriptor(fetch_descriptor(ticket, long_enough)).get(), 0, SEEK_END) == 4711);

  for (const int bit : {0, 63}) {
    DescriptorTicket strangers = ticket;
    strangers.socket.password ^= std::uint64_t{1} << bit;
    CHECK(error_of_fetch(strangers) == ECONNRESET);
  }
  DescriptorTicket for_another_owner = ticket;
  ++for_another_owner.countersign;
  CHECK(error_of_fetch(for_another_owner) == EACCES);

  const DescriptorTicket other = *offer_descriptor(STDERR_FILENO);
  for (const int step : {-2, -1, 1, 2}) {
    DescriptorTicket guessed = other;
    guessed.offer += step;
    CHECK(error_of_fetch(guessed) == ECONNRESET);
  }

  withdraw_descriptor(file.get());
  const DescriptorTicket renewed = *offer_descriptor(file.get());
  CHECK(error_of_fetch(ticket) == ECONNRESET);
  CHECK(error_of_fetch(renewed) == 0);
  stop_offering_descriptors();
  CHECK(error_of_fetch(renewed) == ECONNREFUSED);
}

TEST_CASE("asking a stopped or dead owner for a descriptor has an end") {
  const StoppedChild<DescriptorTicket> owner([] { return *offer_descriptor(STDERR_FILENO); });
  // More often than its socket's queue usually has room for.
  for (int request = 0; request < 20; ++request) {
    CHECK(error_of_fetch(owner.ticket, millisecond) == ETIMEDOUT);
  }
  kill(owner.pid, SIGKILL);
  CHECK(WIFSIGNALED(owner.next_status()));
  CHECK(error_of_fetch(owner.ticket) == ECONNREFUSED);
}

TEST_CASE("an owner that is out of descriptors still hands one over") {
  const StoppedChild<DescriptorTicket> owner([] {
    const DescriptorTicket ticket = *offer_descriptor(STDERR_FILENO);
    const rlimit few{64, 64};
    setrlimit(RLIMIT_NOFILE, &few);
    while (dup(STDERR_FILENO) >= 0) continue;
    std::signal(SIGCONT, [](int /*signal*/) { pause(); });  // It goes on serving, until killed.
    return ticket;
  });
  kill(owner.pid, SIGCONT);
  for (int request = 0; request < 3; ++request) CHECK(error_of_fetch(owner.ticket) == 0);
  kill(owner.pid, SIGKILL);
  CHECK(WIFSIGNALED(owner.next_status()));
}

TEST_CASE("a peer's segment is closed in a forked child, and is gone once withdrawn") {
  auto own = SharedSegment::create(1);
  REQUIRE(own->offer().ok());
  auto theirs = SharedSegment::open(own->ticket(), long_enough);
  REQUIRE(theirs.status().ok());
  const StoppedChild<bool> child([&] { return fcntl(theirs->descriptor(), F_GETFD) < 0; });
  CHECK(child.ticket);
  kill(child.pid, SIGKILL);
  CHECK(WIFSIGNALED(child.next_status()));

  own->withdraw();
  CHECK(error_of_fetch(own->ticket().file) == ECONNRESET);
  CHECK(own->back(0, 1).ok());
  stop_offering_descriptors();
}

TEST_CASE("a kill switch kills its stopped owner, for the right password only") {
  KillSwitch own, theirs;
  REQUIRE(own.open().ok());
  const auto arm = [&] { return theirs.open().ok() ? theirs.ticket().socket : SocketTicket{}; };

  const StoppedChild<SocketTicket> spared(arm);
  for (int bit = 0; bit < 64; ++bit) {
    CHECK(own.trip({{spared.ticket.name, spared.ticket.password ^ std::uint64_t{1} << bit}, {}}));
  }
  kill(spared.pid, SIGCONT);
  CHECK(spared.next_status() == 0);
  CHECK(!own.trip({spared.ticket, {}}));

  const StoppedChild<SocketTicket> victim(arm);
  REQUIRE(own.trip({victim.ticket, {}}));
  CHECK(WTERMSIG(victim.next_status()) == SIGKILL);
}

}  // namespace
}  // namespace bulkhead
