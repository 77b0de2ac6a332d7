#include "transports/network/wakeup_thread.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <cstring>

#include "core/engine/service.hpp"
#include "core/engine/wait.hpp"

namespace bulkhead {
namespace {

bool control_epoll(const Descriptor& set, int operation, int descriptor, std::uint32_t events) {
  epoll_event event{};
  event.events = events;
  event.data.fd = descriptor;
  return epoll_ctl(set.get(), operation, descriptor, &event) == 0;
}

}  // namespace

Result<Ref<WakeupThread>> WakeupThread::create() {
  const StandardStreamsGuard guard;
  auto wakeup = make<WakeupThread>();
  wakeup->watched_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  wakeup->trigger_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  wakeup->stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
  if (!wakeup->watched_ || !wakeup->trigger_ || !wakeup->stop_ ||
      !control_epoll(wakeup->trigger_, EPOLL_CTL_ADD, wakeup->watched_.get(), EPOLLONESHOT) ||
      !control_epoll(wakeup->trigger_, EPOLL_CTL_ADD, wakeup->stop_.get(), EPOLLIN)) {
    return fail(class_of_errno(), "The network cannot be watched: %s.", strerror(errno));
  }
  // Now, because the first sleep may come when there is no memory left for a stack.
  BULKHEAD_TRY(start_library_thread(wakeup->thread_, "bulkhead-net", run, wakeup.get()));
  wakeup->started_ = true;
  return wakeup;
}

WakeupThread::~WakeupThread() {
  if (!started_) return;
  eventfd_write(stop_.get(), 1);
  pthread_join(thread_, nullptr);
}

bool WakeupThread::change(int descriptor, std::uint32_t before, std::uint32_t after) {
  if (before == after) return true;
  const int operation = before == 0 ? EPOLL_CTL_ADD : after == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
  return control_epoll(watched_, operation, descriptor, after);
}

void WakeupThread::arm() {
  if (!armed_.exchange(true)) set_trigger(EPOLLIN);
}

void WakeupThread::disarm() {
  if (!armed_.load(std::memory_order_relaxed) || !armed_.exchange(false)) return;
  set_trigger(0);
  ++wakes_;
}

void WakeupThread::set_trigger(std::uint32_t events) {
  control_epoll(trigger_, EPOLL_CTL_MOD, watched_.get(), events | EPOLLONESHOT);
}

void* WakeupThread::run(void* wakeup) {
  WakeupThread& self = *static_cast<WakeupThread*>(wakeup);
  for (;;) {
    epoll_event event{};
    if (epoll_wait(self.trigger_.get(), &event, 1, -1) != 1) continue;
    if (event.data.fd == self.stop_.get()) return nullptr;
    // The flag is cleared first, so that an `arm` which found it still set gets this wake-up too.
    // Reading it also makes visible here all that the arming thread had written.
    self.armed_.exchange(false);
    ++self.wakes_;
    request_progress();
  }
}

}  // namespace bulkhead
