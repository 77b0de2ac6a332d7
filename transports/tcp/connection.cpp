#include "transports/tcp/connection.hpp"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <cstring>

#include "core/base/memory.hpp"
#include "core/engine/engine.hpp"
#include "core/p2p/deliver.hpp"
#include "core/report/trace.hpp"
#include "transports/tcp/link.hpp"

namespace bulkhead::tcp {
namespace {

// So that one busy peer does not starve the rest.
constexpr int reads_per_turn = 16;
// More than any socket buffer needs, yet a fenced peer that keeps sending cannot hold us.
constexpr int turns_at_closing = 256;
// Sends fail at once for this long after a shortage, so that the queued ones do not each time out.
constexpr Nanoseconds pause_after_shortage = second;

// A read of 0 bytes is no proof of a FIN: it also follows a reset whose error a send has collected.
bool was_closed_in_order(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         info.tcpi_state == TCP_CLOSE_WAIT;
}

// A reset stops the kernel from sending on to a lost node. It also lets peers take an orderly close
// with no goodbye as proof that this process has ended.
void reset_on_close(int socket) {
  const linger at_once{1, 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace

Connection::Connection(ConnectionSet& set, TcpLink& link, Lane lane)
    : EventHandler(set.loop),
      set_(set),
      link_(link),
      lane_(lane),
      connector_(set, link.peer, lane, *this) {}

bool Connection::reserve_buffers() {
  if (lane_ == Lane::data) {
    return reader_.reserve(link_.payload_limit) && writer_.reserve(link_.payload_limit);
  }
  const ReserveScope reserve;
  return reader_.reserve(link_.recovery_limit) && writer_.reserve(link_.recovery_limit);
}

Sent Connection::open() {
  if (state_ != State::unused) return state_ == State::open ? Sent::yes : Sent::busy;
  if (connector_.is_urgent()) {
    if (!reserve_buffers()) stop_for_shortage("for a connection that recovery needs");
  } else if (monotonic_now() < refused_until_ || !reserve_buffers()) {
    return Sent::no_memory;
  }
  state_ = State::connecting;
  engine().service.async_progress.expect_transfer(&link_.peer);
  if (connector_.start()) return Sent::busy;
  state_ = State::unused;
  return Sent::no_memory;
}

void Connection::on_shortage() {
  state_ = State::unused;
  refused_until_ = monotonic_now() + pause_after_shortage;
  note_activity();
}

bool Connection::wants_incoming() const {
  if (state_ != State::unused && state_ != State::connecting) return false;
  return !connector_.is_connecting() || link_.peer.name < self().name;
}

void Connection::on_connected(Descriptor socket) {
  connector_.cancel();
  socket.set_option(IPPROTO_TCP, TCP_NODELAY, 1);
  replace_descriptor(std::move(socket));
  // Within a machine, as between spawned jobs, nothing is congested, and pacing only slows.
  if (link_.peer.node == self().node) {
    constexpr char unpaced[] = "reno";
    setsockopt(descriptor(), IPPROTO_TCP, TCP_CONGESTION, unpaced, sizeof unpaced - 1);
  }
  watch(Interest::read);
  state_ = State::open;
  set_.open.push_back(*this);
  BULKHEAD_TRACE(connection, "tcp: lane %d to rank %u is open", static_cast<int>(lane_),
                 link_.peer.name.rank);
  note_activity();
}

// No frame is taken before the connection is open, so what a blocking send has completed is with
// the kernel, and outlives this process.
Sent Connection::send(const Frame& frame, const Payload& payload, Loan* loan, PagePipe* pipe) {
  if (state_ != State::open) [[unlikely]] {
    if (lane_ == Lane::recovery) connector_.make_urgent();
    return open();
  }
  loop().dormancy.end();
  if (writer_.blocked()) [[unlikely]] {
    if (push()) note_activity();
    if (writer_.blocked()) return Sent::busy;
  }
  if (payload.may_hold) {
    if (in_burst_ && writer_.hold(frame, payload)) {
      if (!engine().hold_timer.limit_hold()) push();
      return Sent::yes;
    }
    in_burst_ = true;
    engine().transports.note_held_frames();
  }
  writer_.write(descriptor(), frame, payload, loan, pipe);
  if (in_burst_ || writer_.blocked()) note_unsent();
  return Sent::yes;
}

void Connection::note_unsent() {
  if (!Listed<UnsentRole>::linked()) set_.unsent.push_back(*this);
}

bool Connection::push() {
  in_burst_ = false;
  const bool moved = writer_.push(descriptor());
  if (writer_.empty()) {
    Listed<UnsentRole>::unlink();
    wake_on_room(false);
  } else {
    note_unsent();
  }
  return moved;
}

void Connection::recall(const Loan* loan) {
  reader_.recall(loan);
  writer_.recall(loan);
}

bool Connection::take(const Frame& frame, std::span<const std::byte> payload) {
  return (lane_ == Lane::recovery && link_.take_own_frame(frame, payload)) ||
         deliver(link_, frame, payload);
}

Landing Connection::landing(const Frame& frame, Count size) {
  return landing_for(link_, frame, size);
}

bool Connection::receive_awaited() {
  rounds_unawaited_ = 0;
  loop().dormancy.end();
  if (!receive()) return false;
  if (state_ != State::open || is_polled_directly_) return true;
  if (set_.busiest != this) {
    if (set_.busiest) set_.busiest->end_as_busiest();
    set_.busiest = this;
  } else if (++set_.busiest_reads == Tuning::tcp_direct_polls_after) {
    is_polled_directly_ = true;
    watch(Interest::none);
  }
  return true;
}

bool Connection::poll_as_busiest() {
  if (!is_polled_directly_) return false;
  if (++rounds_unawaited_ == Tuning::tcp_direct_polls_after) end_as_busiest();
  return receive();
}

void Connection::end_as_busiest() {
  set_.busiest = nullptr;
  set_.busiest_reads = 0;
  const bool reads = state_ == State::open && !Listed<StalledRole>::linked();
  if (std::exchange(is_polled_directly_, false) && reads) watch(Interest::read);
}

bool Connection::receive() {
  if (state_ != State::open) return false;
  const std::uint64_t taken = reader_.lent_pieces_taken();
  const bool was_stalled = Listed<StalledRole>::linked();
  bool more = !was_stalled || parse();
  bool happened = was_stalled && (more || state_ != State::open);
  if (was_stalled && more) [[unlikely]] {
    Listed<StalledRole>::unlink();
    watch(Interest::read);
  }
  for (int reads = 0; more && reads < reads_per_turn; ++reads) happened |= read_once(more);
  if (reader_.lent_pieces_taken() != taken) link_.send_what_is_due();
  return happened;
}

bool Connection::read_once(bool& more) {
  const auto [direct, buffered] = reader_.room();
  ssize_t got = 0;
  if (direct.empty()) {
    got = recv(descriptor(), buffered.data(), buffered.size(), 0);
  } else {
    iovec parts[] = {{direct.data(), direct.size()}, {buffered.data(), buffered.size()}};
    msghdr message{};
    message.msg_iov = parts;
    message.msg_iovlen = std::size(parts);
    got = recvmsg(descriptor(), &message, 0);
  }
  more = false;
  if (got > 0) {
    reader_.received(got);
    // A short read emptied the socket: asking again would only delay the caller.
    more = parse() && static_cast<std::size_t>(got) == direct.size() + buffered.size();
    return true;
  }
  if (got < 0 && errno == EAGAIN) return false;
  if (got == 0 || errno == ECONNRESET || errno == EPIPE) {
    on_lost(was_closed_in_order(descriptor()) ? Loss::ended : Loss::closed);
  } else {
    network_warning("The TCP connection to rank %u on %s failed: %s.", link_.peer.name.rank,
                    host_name(link_.peer.node), strerror(errno));
    on_lost(Loss::unreachable);
  }
  return true;
}

// True if reading may go on.
bool Connection::parse() {
  switch (reader_.parse(*this)) {
    case FrameReader::Outcome::needs_more:
      return true;
    case FrameReader::Outcome::stalled:
      watch(Interest::none);
      if (!Listed<StalledRole>::linked()) set_.stalled.push_back(*this);
      break;
    case FrameReader::Outcome::goodbye:
      hang_up();
      report_departure(link_.peer);
      break;
    case FrameReader::Outcome::malformed:
      network_warning("Rank %u on %s sent a malformed frame over TCP.", link_.peer.name.rank,
                      host_name(link_.peer.node));
      on_lost(Loss::unreachable);
      break;
  }
  return false;
}

// Loans stay out until `close`: given back now, a half-sent body would pass for sent.
void Connection::hang_up() {
  state_ = State::closed;
  if (set_.busiest == this) end_as_busiest();
  writer_.leave_pipe();
  connector_.cancel();
  replace_descriptor();
  Listed<OpenRole>::unlink();
  Listed<UnsentRole>::unlink();
  Listed<StalledRole>::unlink();
}

void Connection::on_lost(Loss loss) {
  if (state_ == State::open) reset_on_close(descriptor());
  hang_up();
  set_.context.on_loss(link_.peer, loss);
}

void Connection::end_if_stalled(const StallCheck& check) {
  if (!stall_.has_stalled(descriptor(), check)) return;
  network_warning("The TCP connection to rank %u on %s has stalled: nothing sent is acknowledged.",
                  link_.peer.name.rank, host_name(link_.peer.node));
  on_lost(Loss::unreachable);
}

void Connection::close() {
  for (int turn = 0; turn < turns_at_closing && receive(); ++turn) {
  }
  if (state_ == State::open) reset_on_close(descriptor());
  hang_up();
  recall(nullptr);
}

// Closing a socket can reset it, and then the kernel drops what has not been acknowledged. Within
// a machine nothing is lost on the way, so there is no need to wait for a delayed acknowledgement.
bool Connection::drained() const {
  int bytes = 0;
  ioctl(descriptor(), link_.peer.node == self().node ? SIOCOUTQNSD : SIOCOUTQ, &bytes);
  return writer_.empty() && bytes == 0;
}

void Connection::say_goodbye() {
  const WireHeader goodbye{0, WireHeader::goodbye};
  if (writer_.empty()) ::send(descriptor(), &goodbye, sizeof goodbye, MSG_NOSIGNAL);
  // Unread input would turn the close into a reset.
  char unread[4096];
  while (recv(descriptor(), unread, sizeof unread, MSG_TRUNC) == sizeof unread) continue;
  hang_up();
}

}  // namespace bulkhead::tcp
