#include "tools/launcher/control_client.hpp"

#include <netinet/tcp.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/bootstrap/launcher.hpp"
#include "core/config/settings.hpp"
#include "core/config/words.hpp"
#include "tools/launcher/descendants.hpp"
#include "tools/launcher/open_descriptors.hpp"
#include "tools/launcher/slurm_job.hpp"
#include "transports/network/interfaces.hpp"

namespace bulkhead {
namespace {

// It runs on while the machine is suspended, as mpiexec's clock does meanwhile.
Nanoseconds proxy_now() { return read_clock(CLOCK_BOOTTIME); }

bool becomes_ready(const Descriptor& socket, short events, Nanoseconds deadline) {
  bool is_ready = false;
  Poller poller;
  poller.watch(socket.get(), events, [&] { is_ready = true; });
  poller.wake_by(monotonic_now() + (deadline - proxy_now()));
  poller.wait();
  return is_ready;
}

bool is_first_on_its_node() { return environment_value("SLURM_LOCALID") == "0"; }

}  // namespace

ControlClient::ControlClient(ControlOrder order, int rank)
    : order_(std::move(order)),
      rank_(rank),
      watches_batch_host_(!order_.batch_host.empty() && is_first_on_its_node() &&
                          environment_value("SLURMD_NODENAME") != order_.batch_host) {
  if (!order_.fences) return;
  int error = ETIMEDOUT;
  // The later tries are for an mpiexec that thousands of proxies call at once.
  for (const int seconds : {2, 6, 20}) {
    if (error == ETIMEDOUT || error == ECONNRESET) error = connect(seconds * second);
  }
  if (error == 0) return;
  throw Refusal{own_host() + " cannot reach mpiexec on TCP port " +
                    std::to_string(address_port(order_.endpoint_address, AddressField::tcp_port)) +
                    ": " + std::strerror(error) +
                    ". Restarting needs that; BULKHEAD_PORTS and BULKHEAD_INTERFACES say where.",
                1};
}

// Gives errno, or 0. `patience` is for each of mpiexec's addresses.
int ControlClient::connect(Nanoseconds patience) {
  auto own = Interfaces::choose(settings().interfaces, settings().excluded_interfaces, false);
  const HostAddresses candidates =
      (own ? *own : Interfaces()).addresses_of(order_.endpoint_address, false);
  const std::uint16_t port = address_port(order_.endpoint_address, AddressField::tcp_port);
  int first_error = 0;
  for (const IpAddress& address : std::span(candidates.addresses).first(candidates.count)) {
    socket_ = Descriptor(socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const SocketAddress target(address, port, address.family());
    const bool has_begun = ::connect(socket_.get(), target.get(), target.size) == 0;
    const int error = has_begun || errno == EINPROGRESS ? greet(proxy_now() + patience) : errno;
    if (error == 0) return 0;
    if (first_error == 0) first_error = error;
  }
  return first_error != 0 ? first_error : ENETUNREACH;
}

int ControlClient::greet(Nanoseconds deadline) {
  socket_.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  // For a node that dies between acknowledging a ping and answering it.
  socket_.set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
  socket_.set_option(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  if (!becomes_ready(socket_, POLLOUT, deadline)) return ETIMEDOUT;
  const Key key = address_key(order_.endpoint_address);
  const ControlHello hello{rank_, control_proof(key, rank_)};
  pinged_at_ = proxy_now();
  if (sendto(socket_.get(), &hello, sizeof hello, MSG_NOSIGNAL, nullptr, 0) < 0) return errno;
  if (!becomes_ready(socket_, POLLIN, deadline)) return ETIMEDOUT;
  std::uint64_t welcome = 0;
  if (read(socket_.get(), &welcome, sizeof welcome) <= 0) return ECONNRESET;
  if (welcome != control_welcome(key, rank_)) return EPROTO;
  lease_until_ = pinged_at_ + order_.lease();
  return proxy_now() < lease_until_ ? 0 : ETIMEDOUT;
}

void ControlClient::start() {
  if (order_.endpoint_address.empty() || (!order_.fences && !is_first_on_its_node())) return;
  if (order_.fences) fork_below_guard();
  is_busy_ = order_.fences;
  std::thread([this] { run(); }).detach();
}

// The first process stays as a guard, which inherits all descendants if the second is killed.
void ControlClient::fork_below_guard() {
  guard_ = getpid();
  adopt_orphans();
  keep_descriptors_at_fork();
  const pid_t worker = fork();
  if (worker < 0) refuse_for_errno("cannot start a process");
  if (worker > 0) {
    // A pipe that stayed open here would never give the rank the end of its input.
    close_descriptors(STDERR_FILENO + 1, socket_.get());
    guard(worker);
  }
  adopt_orphans();
  setpgid(0, 0);  // A launcher that kills the guard's group must not kill both.
}

// Slurm signals each process of a step itself. PRRTE signals the guard's group, and sends SIGCONT
// before it kills, which must not reach a rank whose lease has expired.
void ControlClient::guard(pid_t worker) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGURG}) {
    sigaddset(&awaited, number);
  }
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  while (waitpid(worker, nullptr, WNOHANG) == 0) {
    const int number = sigwaitinfo(&awaited, nullptr);
    if (number > 0 && number != SIGCHLD && passes_signals_on()) kill(-worker, number);
  }
  leave();
}

bool ControlClient::passes_signals_on() const { return order_.fences && !launcher_is_slurm(); }

bool ControlClient::under_lease(const std::function<void()>& start_rank) {
  while (order_.fences && !has_ended_ && proxy_now() >= lease_until_) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  // Each thread sets its own flag before it reads the other's.
  is_starting_rank_ = true;
  const bool may_start = !order_.fences || !has_ended_;
  try {
    if (may_start) start_rank();
  } catch (const Refusal&) {
    is_starting_rank_ = false;
    throw;
  }
  is_starting_rank_ = false;
  return may_start;
}

void ControlClient::leave() {
  if (order_.fences) {
    end_descendants(/*reaps=*/true);
    tell(control_gone);
  } else {
    signal_descendants(SIGKILL);
  }
  _exit(0);
}

void ControlClient::run() {
  if (!order_.fences && connect(order_.timeout) != 0) return;
  is_busy_ = true;
  const bool was_closed = keep_lease();
  has_ended_ = true;
  if (order_.fences) end_descendants(/*reaps=*/false);
  // Slurm may take longer to give up on a node than TCP does.
  while (!was_closed && watches_batch_host_) {
    on_expired_lease();
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  tell(control_gone);
  is_busy_ = false;
  kill(getpid(), SIGCHLD);
}

// Returns when the connection or the guard ends: false if the network is the cause.
bool ControlClient::keep_lease() {
  for (bool is_answered = true, has_expired = false;;) {
    if (guard_ != 0 && getppid() != guard_) return true;
    const Nanoseconds now = proxy_now();
    if (now >= lease_until_) {
      has_expired = true;
      on_expired_lease();
    } else if (std::exchange(has_expired, false) && order_.fences) {
      signal_descendants(SIGCONT);
    }
    if (is_answered && now >= pinged_at_ + order_.ping_period()) {
      is_answered = false;
      pinged_at_ = proxy_now();
      tell(control_ping);
    }
    Nanoseconds deadline = (is_answered ? pinged_at_ : now) + order_.ping_period();
    if (!has_expired) deadline = std::min(deadline, lease_until_.load());
    if (!becomes_ready(socket_, POLLIN, deadline)) continue;
    char answer = 0;
    const ssize_t got = read(socket_.get(), &answer, 1);
    if (got == 0 || (got < 0 && errno != EAGAIN)) return got == 0 || errno == ECONNRESET;
    if (got > 0 && !std::exchange(is_answered, true)) lease_until_ = pinged_at_ + order_.lease();
  }
}

// Again and again, since a rank may have been forking, and Slurm may resume it.
void ControlClient::on_expired_lease() {
  if (order_.fences) signal_descendants(SIGSTOP);
  if (!watches_batch_host_ || proxy_now() < next_inquiry_) return;
  end_job_without_batch_host(order_.batch_host);
  // So all nodes together ask Slurm only a few times a second.
  const std::int64_t node = parse_integer(environment_value("SLURM_NODEID")).value_or(0);
  next_inquiry_ = proxy_now() + (node + 1) * 2 * second;
}

void ControlClient::end_descendants(bool reaps) {
  for (Nanoseconds pause = 200 * microsecond; is_starting_rank_ || has_children();
       pause = std::min(2 * pause, order_.ping_period())) {
    signal_descendants(SIGKILL);
    tell(control_ping);  // Freeing much memory takes long, and is no silence.
    std::this_thread::sleep_for(std::chrono::nanoseconds(pause));
    while (reaps && waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }
}

void ControlClient::tell(char message) const { ::send(socket_.get(), &message, 1, MSG_NOSIGNAL); }

}  // namespace bulkhead
