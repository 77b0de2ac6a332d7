#include "transports/tcp/event_loop.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "core/base/headroom.hpp"

namespace bulkhead::tcp {

Descriptor EventHandler::replace_descriptor(Descriptor descriptor) {
  watch(Interest::none);
  std::swap(descriptor_, descriptor);
  return descriptor;
}

void EventHandler::watch(Interest interest) {
  if (interest_ != Interest::none) event_del(&event_);
  loop_.wakeup_.change(descriptor(), std::exchange(wakeup_events_, 0), 0);
  unlink();
  interest_ = interest;
  loop_.dormancy.end();
  if (interest == Interest::none) return;

  const bool reads = interest == Interest::read;
  const auto callback = [](evutil_socket_t, short, void* argument) {
    auto& handler = *static_cast<EventHandler*>(argument);
    handler.loop_.any_ready_ = true;
    handler.on_ready();
  };
  event_assign(&event_, loop_.base_, descriptor(), EV_PERSIST | (reads ? EV_READ : EV_WRITE),
               callback, this);
  const std::uint32_t events = reads ? EPOLLIN : EPOLLOUT;
  if (loop_.wakeup_.change(descriptor(), 0, events)) wakeup_events_ = events;
  if (event_add(&event_, nullptr) != 0) loop_.unwatched_.push_back(*this);
  loop_.may_sleep_ &= wakeup_events_ != 0;
}

bool EventHandler::wake_on_room(bool wanted) {
  const std::uint32_t events = wanted ? wakeup_events_ | EPOLLOUT : wakeup_events_ & ~EPOLLOUT;
  if (!loop_.wakeup_.change(descriptor(), wakeup_events_, events)) return false;
  wakeup_events_ = events;
  return true;
}

void EventLoop::defer(Deferred& work) {
  if (work.linked()) return;
  const itimerspec once{{}, {0, 50 * millisecond}};
  if (ticker_.due.empty()) timerfd_settime(ticker_.descriptor(), 0, &once, nullptr);
  ticker_.due.push_back(work);
}

void EventLoop::Ticker::on_ready() {
  std::uint64_t expirations = 0;
  if (read(descriptor(), &expirations, sizeof expirations) < 0) return;
  BorrowedList<Deferred> round;
  round.take_all(due);
  while (!round.empty()) round.pop_front().on_tick(monotonic_now());
}

EventLoop::~EventLoop() {
  ticker_.replace_descriptor();
  if (base_) event_base_free(base_);
}

Status EventLoop::open() {
  const StandardStreamsGuard guard;
  BULKHEAD_TRY(check_headroom("libevent", 4, std::size_t{1} << 20));
  if (event_config* config = event_config_new()) {
    // The engine lock covers it, also when PMIx has turned libevent's locking on.
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    base_ = event_base_new_with_config(config);
    event_config_free(config);
  }
  Descriptor timer(base_ ? timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC) : -1);
  if (!timer) {
    return fail(class_of_errno(), "The TCP transport cannot start libevent: %s.", strerror(errno));
  }
  ticker_.replace_descriptor(std::move(timer));
  ticker_.watch(EventHandler::Interest::read);
  return {};
}

bool EventLoop::run_once() {
  const auto arm = [&] {
    if (may_sleep_) wakeup_.arm();
    return may_sleep_;
  };
  return dormancy.poll([&] { return poll_descriptors(); }, arm);
}

bool EventLoop::poll_descriptors() {
  any_ready_ = false;
  // Without EVLOOP_ONCE it would go round for as long as a peer keeps sending.
  event_base_loop(base_, EVLOOP_NONBLOCK | EVLOOP_ONCE);
  if (!unwatched_.empty()) poll_unwatched();
  return any_ready_;
}

void EventLoop::poll_unwatched() {
  // Asking an exhausted heap again costs a dozen system calls.
  const bool try_again = ++unwatched_rounds_ % 4096 == 0;
  BorrowedList<EventHandler> round;
  round.take_all(unwatched_);
  while (!round.empty()) {
    EventHandler& handler = round.pop_front();
    unwatched_.push_back(handler);
    if (try_again) handler.watch(handler.interest_);
    const short events = handler.interest_ == EventHandler::Interest::read ? POLLIN : POLLOUT;
    pollfd source{handler.descriptor(), events, 0};
    if (::poll(&source, 1, 0) <= 0) continue;
    any_ready_ = true;
    handler.on_ready();
  }
}

}  // namespace bulkhead::tcp
