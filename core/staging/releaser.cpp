#include "core/staging/releaser.hpp"

#include "core/engine/service.hpp"

namespace bulkhead::staging {

void Releaser::release(Releasable& resource) {
  resource.unlink();
  const auto body = [](void* releaser) -> void* {
    static_cast<Releaser*>(releaser)->run();
    return nullptr;
  };
  has_thread_ = has_thread_ || start_library_thread(thread_, "bulkhead-gpu", body, this).ok();
  if (!has_thread_) {
    delete &resource;
    return;
  }
  const std::lock_guard lock(mutex_);
  waiting_.push_back(resource);
  changed_.notify_one();
}

void Releaser::finish() {
  if (!std::exchange(has_thread_, false)) return;
  {
    const std::lock_guard lock(mutex_);
    is_finishing_ = true;
    changed_.notify_one();
  }
  pthread_join(thread_, nullptr);
  is_finishing_ = false;
}

void Releaser::run() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return is_finishing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const Releasable* resource = &waiting_.pop_front();
    lock.unlock();
    delete resource;
    lock.lock();
  }
}

}  // namespace bulkhead::staging
