#include "runtime/heartbeat.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/engine/service.hpp"
#include "core/launch/abort.hpp"
#include "core/launch/job.hpp"
#include "core/launch/report.hpp"

namespace bulkhead {

Heartbeat::Heartbeat(BoundSocket socket, const Interfaces& interfaces)
    : socket_(std::move(socket), interfaces),
      detector_({job().rank, job().node_of_rank, settings().failure_timeout, settings().quorum},
                *this, monotonic_now()) {
  socket_.reserve(detector_.most_entries());
  rulings_.reserve(job().size);
}

Status Heartbeat::start() {
  wake_up_ = Descriptor(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!wake_up_) return fail(class_of_errno(), "Heartbeats cannot start: %s.", strerror(errno));
  const auto body = [](void* heartbeat) -> void* {
    static_cast<Heartbeat*>(heartbeat)->run();
    return nullptr;
  };
  BULKHEAD_TRY(start_library_thread(thread_, "bulkhead-beat", body, this));
  running_ = true;
  observers().push_back(*this);
  return {};
}

void Heartbeat::run() {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (stopping_) return;
    socket_.receive(detector_);
    const Nanoseconds next = detector_.tick(monotonic_now());
    const std::optional<Sentence> sentence = sentence_;
    lock.unlock();
    if (sentence) end_this_process(*sentence);
    if (has_verdicts_) request_progress();

    const Nanoseconds wait = std::clamp<Nanoseconds>(next - monotonic_now(), 0, second - 1);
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
}

void Heartbeat::end_this_process(Sentence sentence) const {
  const char* why = "";
  switch (sentence.reason) {
    case detector::StopReason::dismissed:
      why = "it has been declared failed, as it hears from";
      break;
    case detector::StopReason::no_quorum:
      why = "too few nodes answer for BULKHEAD_QUORUM; among the silent is";
      break;
    case detector::StopReason::outvoted:
      why = "it cannot reach a node that the others can, that of";
      break;
    case detector::StopReason::broken_link:
      why = "one end of a broken connection must, and the other is";
      break;
  }
  // There is nobody to tell, and this thread may not take the engine lock.
  set_abort_spreader(nullptr);
  const std::uint64_t name = own_name_.packed();
  abort_processes({&name, 1}, 1, "stops because %s rank %d on %s (%s, UDP port %d).", why,
                  sentence.rank, socket_.host_of(sentence.rank),
                  socket_.address_of(sentence.rank).text().data(), socket_.port_of(sentence.rank));
}

void Heartbeat::on_verdict(int rank, detector::Verdict verdict) {
  rulings_.push_back({rank, verdict});
  has_verdicts_ = true;
}

bool Heartbeat::poll() {
  if (!has_verdicts_.load(std::memory_order_relaxed)) [[likely]]
    return false;
  const std::lock_guard lock(mutex_);
  has_verdicts_ = false;
  for (const auto [rank, verdict] : rulings_) {
    Peer& peer = *all_peers()[rank];
    if (verdict == detector::Verdict::silent) {
      if (!peer.reported) report_silent(peer.name.job, peer.name.rank);
      report_death(peer, DeathCause::silence);
    } else if (verdict == detector::Verdict::ended) {
      report_death(peer, DeathCause::ended);
    } else if (peer.board_index < 0) {
      report_departure(peer);
    }
  }
  rulings_.clear();
  return true;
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
  tell_detector(peer, [&](int rank) { detector_.on_death(rank); });
}

void Heartbeat::on_departure(Peer& peer) {
  tell_detector(peer, [&](int rank) { detector_.on_departure(rank); });
}

void Heartbeat::on_link_lost(const Peer& peer, Loss loss) {
  tell_detector(
      peer, [&](int rank) { detector_.on_link_lost(rank, loss == Loss::closed, monotonic_now()); });
}

void Heartbeat::begin_leaving() {
  tell_detector(self(), [&](int /*rank*/) { detector_.begin_leaving(); });
}

void Heartbeat::leave() {
  stop_thread();
  socket_.receive(detector_);
  detector_.leave();
}

}  // namespace bulkhead
