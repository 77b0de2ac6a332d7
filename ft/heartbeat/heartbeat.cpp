#include "ft/heartbeat/heartbeat.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/bootstrap/job.hpp"
#include "core/config/silence.hpp"
#include "core/config/survival.hpp"
#include "core/engine/progress.hpp"
#include "core/engine/service.hpp"
#include "core/engine/wait.hpp"
#include "core/report/abort.hpp"
#include "core/report/report.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {
namespace {

constexpr Nanoseconds least_wait_for_first_answers = 5 * second;
constexpr Nanoseconds between_looks_at_a_claim = 5 * millisecond;
constexpr Nanoseconds between_witness_refreshes = 3600 * second;

}  // namespace

Heartbeat::Heartbeat(BoundSocket socket, const Interfaces& interfaces,
                     std::optional<Witness> witness, detector::Sight sight)
    : witness_(std::move(witness)),
      socket_(std::move(socket), interfaces),
      detector_({job().rank, job().node_of_rank, settings().failure_timeout, settings().quorum,
                 witness_ ? std::optional(sight) : std::nullopt, job().machine_of_rank},
                *this, lease_now()) {
  socket_.reserve(detector_.most_entries());
  verdicts_.reserve(job().size);
}

Status Heartbeat::start() {
  wake_up_ = Descriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!wake_up_) return fail(class_of_errno(), "Heartbeats cannot start: %s.", strerror(errno));
  const auto body = [](void* heartbeat) -> void* {
    static_cast<Heartbeat*>(heartbeat)->run();
    return nullptr;
  };
  detector_.greet();
  BULKHEAD_TRY(start_library_thread(thread_, "bulkhead-beat", body, this));
  running_ = true;
  observe();
  return {};
}

Status Heartbeat::check_datagrams_pass() {
  // Counted in steps, so that time for which this process was stopped is not.
  constexpr Nanoseconds step = 100 * millisecond;
  const Nanoseconds patience = std::max(settings().failure_timeout, least_wait_for_first_answers);
  for (Nanoseconds waited = 0; greetings_answered_ == 0 && waited < patience;) {
    const Nanoseconds start = monotonic_now();
    futex_wait({&greetings_answered_, 0}, step);
    waited += std::min(monotonic_now() - start, step);
  }
  const std::lock_guard lock(mutex_);
  const std::optional<int> rank = detector_.unanswered_greeting();
  if (!rank) return {};
  const Status blocked =
      fail(MPI_ERR_OTHER,
           "No heartbeat gets through to rank %d on %s and back (%s, UDP port %d). A firewall must "
           "pass UDP between the nodes; BULKHEAD_PORTS and BULKHEAD_INTERFACES say where.",
           *rank, socket_.host_of(*rank), socket_.address_of(*rank).text().data(),
           socket_.port_of(*rank));
  if (settings().failure_timeout != 0) return blocked;
  socket_.ignore_refusals();
  if (detector_.is_first_on_node()) {
    network_warning("%s A death may go unnoticed.", take_cause(blocked.code));
  }
  return {};
}

void Heartbeat::start_judging() {
  tell_detector(self(), [&](int /*rank*/) {
    judging_ = true;
    detector_.set_at_work(true);
    grants_leases_ = settings().failure_timeout != 0 && settings().quorum != Quorum::off;
    if (grants_leases_) require_write_lease(wake_up_.get());
  });
}

// Gives the time by which to look again.
Nanoseconds Heartbeat::consult_witness(Nanoseconds now) {
  if (!witness_) return INT64_MAX;
  const int wanted = detector_.wanted_claim();
  if (const auto answer = witness_->claim(wanted, detector_.own_node())) {
    detector_.on_witness(answer->voters, answer->holder);
    return now;
  }
  if (now - witness_refreshed_at_ > between_witness_refreshes && detector_.is_first_on_node()) {
    witness_refreshed_at_ = now;
    witness_->refresh();
  }
  return wanted != 0 ? now + between_looks_at_a_claim : INT64_MAX;
}

// At a death the failure policy also looks at libraries that were loaded late. So must we, before
// we take a closed port for a death on the grounds that it ends the job.
bool Heartbeat::may_recover() const {
  return job_can_recover() ||
         (detector_.has_inquiries() && settings().on_failure == OnFailure::automatic &&
          imports_recovery_function());
}

// With the mutex held. Gives the time of the next call.
Nanoseconds Heartbeat::step() {
  const bool has_read_all = socket_.receive(detector_, judging_);
  detector_.set_policy(judging_ ? silence_limit() : 0, may_recover());
  const Nanoseconds now = lease_now();
  const Nanoseconds next = detector_.tick(now, has_read_all);
  if (grants_leases_) set_write_lease(detector_.write_lease());
  if (write_lease_is_wanted()) detector_.renew_write_lease();
  all_answer_ = detector_.all_answer();
  if (greetings_answered_ == 0 && !detector_.unanswered_greeting()) futex_ring(greetings_answered_);
  return std::min(next, consult_witness(now));
}

void Heartbeat::announce_pause(std::optional<int> silent_rank) const {
  if (!silent_rank) return network_warning("A quorum of the nodes answers again.");
  network_warning(
      "Too few nodes answer for a quorum; among the silent is %s. The ranks here wait up to %g s "
      "for the network to heal, and write to no file through MPI meanwhile.",
      socket_.host_of(*silent_rank),
      static_cast<double>(timeouts_in_a_pause) * static_cast<double>(settings().failure_timeout) /
          second);
}

void Heartbeat::run() {
  for (bool was_paused = false;;) {
    std::unique_lock lock(mutex_);
    if (stopping_) return;
    const Nanoseconds next = step();
    const std::optional<StopOrder> order = stop_order_;
    const std::optional<int> paused_for = detector_.paused_for();
    const bool pause_changed =
        std::exchange(was_paused, paused_for.has_value()) != paused_for.has_value();
    const bool speaks = pause_changed && detector_.is_first_on_node();
    lock.unlock();
    if (order) end_this_process(*order);
    if (has_verdicts_) request_progress();
    if (speaks) announce_pause(paused_for);

    const Nanoseconds wait = std::clamp<Nanoseconds>(next - lease_now(), 0, second - 1);
    const timespec limit{0, wait};
    pollfd sources[] = {{socket_.descriptor(), POLLIN, 0}, {wake_up_.get(), POLLIN, 0}};
    eventfd_t count = 0;
    if (ppoll(sources, 2, &limit, nullptr) > 0 && sources[1].revents) {
      eventfd_read(wake_up_.get(), &count);
    }
  }
}

void Heartbeat::stop_thread() {
  if (!std::exchange(running_, false)) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  eventfd_write(wake_up_.get(), 1);
  pthread_join(thread_, nullptr);
  if (stop_order_) end_this_process(*stop_order_);
  waive_write_lease();
}

void Heartbeat::end_this_process(StopOrder order) const {
  const char* why = "";
  switch (order.reason) {
    case detector::StopReason::dismissed:
      why = "it has been declared failed, as it hears from";
      break;
    case detector::StopReason::no_quorum:
      why = "too few nodes answer for BULKHEAD_QUORUM; among the silent is";
      break;
    case detector::StopReason::lost_tie:
      why = "the nodes are split in halves, and the tie goes to the half with";
      break;
    case detector::StopReason::outvoted:
      why = "it cannot reach a node that the others can, that of";
      break;
    case detector::StopReason::broken_link:
      why = "one end of a broken connection must, and the other is";
      break;
    case detector::StopReason::left_behind:
      why = "the job has finalized without it, as it hears from";
      break;
  }
  stop_as_failed("stops because %s rank %d on %s (%s, UDP port %d).", why, order.rank,
                 socket_.host_of(order.rank), socket_.address_of(order.rank).text().data(),
                 socket_.port_of(order.rank));
}

void Heartbeat::on_verdict(int rank, detector::Verdict verdict) {
  constexpr const char* findings[] = {"has ended", "is silent", "is said to be dead", "has left"};
  BULKHEAD_TRACE(failure, "the heartbeat finds that rank %d %s", rank,
                 findings[static_cast<int>(verdict)]);
  verdicts_.push_back({rank, verdict});
  has_verdicts_ = true;
  request_checks();
}

void Heartbeat::on_check(Nanoseconds /*now*/) {
  if (!has_verdicts_) return;
  const std::lock_guard lock(mutex_);
  has_verdicts_ = false;
  for (const auto [rank, verdict] : verdicts_) {
    Peer& peer = *all_peers()[rank];
    if (verdict == detector::Verdict::silent) {
      if (!peer.reported) report_silent(peer.name.job, peer.name.rank);
      report_death(peer, DeathCause::silence);
    } else if (verdict == detector::Verdict::ended) {
      report_death(peer, DeathCause::ended);
    } else if (verdict == detector::Verdict::hearsay) {
      report_death(peer, DeathCause::hearsay);
    } else if (peer.local_rank < 0) {
      report_departure(peer);
    }
  }
  verdicts_.clear();
}

template <class Event>
void Heartbeat::tell_detector(const Peer& peer, Event event) {
  if (peer.name.job != own_name_.job) return;
  {
    const std::lock_guard lock(mutex_);
    event(static_cast<int>(peer.name.rank));
  }
  eventfd_write(wake_up_.get(), 1);
}

void Heartbeat::on_death(Peer& peer) {
  tell_detector(peer, [&](int rank) {
    if (peer.cause == DeathCause::ended || peer.node == self().node)
      return detector_.on_death(rank);
    detector_.on_hearsay(rank, lease_now());
    if (grants_leases_) set_write_lease(detector_.write_lease());
  });
}

void Heartbeat::on_departure(Peer& peer) {
  tell_detector(peer, [&](int rank) {
    detector_.on_departure(rank);
    if (stop_order_) set_write_lease(0);
  });
}

void Heartbeat::on_link_lost(const Peer& peer, Loss loss) {
  using detector::Hangup;
  const Hangup hangup = loss == Loss::ended    ? Hangup::orderly
                        : loss == Loss::closed ? Hangup::reset
                                               : Hangup::none;
  tell_detector(peer, [&](int rank) { detector_.on_link_lost(rank, hangup, lease_now()); });
}

void Heartbeat::enter_finalize() {
  tell_detector(self(), [&](int /*rank*/) { detector_.set_at_work(false); });
}

void Heartbeat::begin_leaving() {
  tell_detector(self(), [&](int /*rank*/) { detector_.begin_leaving(); });
}

void Heartbeat::leave() {
  stop_thread();
  socket_.receive(detector_, judging_);
  const bool removes_witness = witness_ && detector_.is_first_on_node();
  detector_.leave();
  // Every node tries, since the one that made it may be gone.
  if (removes_witness) witness_->remove();
}

}  // namespace bulkhead
