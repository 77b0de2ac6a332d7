#include "mpi/fortran/pending.hpp"

#include <pthread.h>

#include <new>

namespace bulkhead::fortran {

std::atomic<Pending*> all_pending{nullptr};

namespace {

pthread_mutex_t pending_mutex = PTHREAD_MUTEX_INITIALIZER;

// Destroys those for which `is_over` is true, and then adds `fresh`.
template <class Visit>
void visit_pending(Visit is_over, Pending* fresh = nullptr) {
  pthread_mutex_lock(&pending_mutex);
  Pending* first = all_pending.load(std::memory_order_relaxed);
  Pending** link = &first;
  while (Pending* pending = *link) {
    if (is_over(*pending)) {
      *link = pending->next;
      pending->destroy();
    } else {
      link = &pending->next;
    }
  }
  *link = fresh;
  all_pending.store(first, std::memory_order_relaxed);
  pthread_mutex_unlock(&pending_mutex);
}

const int* find_integer(const int* first, int count, int wanted) {
  for (int index = 0; index < count; ++index) {
    if (first[index] == wanted) return first + index;
  }
  return nullptr;
}

}  // namespace

Pending* Pending::make() {
  void* memory = std::malloc(sizeof(Pending));
  return memory ? new (memory) Pending : nullptr;
}

void Pending::destroy() {
  for (Staging* staging : stagings) std::free(staging);
  std::free(this);
}

void Pending::deliver() {
  for (Staging* staging : stagings) {
    if (staging) staging->copy_out();
  }
  if (handle_place) *handle_place = convert_handle(handle);
}

void Pending::attach_to(int new_request, bool started) {
  request = new_request;
  is_active = started;
  visit_pending([](Pending&) { return false; }, this);
}

void restart_pending(const int* requests, int count) {
  visit_pending([&](Pending& pending) {
    if (pending.is_active || !find_integer(requests, count, pending.request)) return false;
    for (Staging* staging : pending.stagings) {
      if (staging) staging->copy_in();
    }
    pending.is_active = true;
    return false;
  });
}

bool abandon_pending(int request) {
  bool is_active = false;
  visit_pending([&](Pending& pending) {
    if (pending.request != request) return false;
    is_active = pending.is_active;
    return !is_active;
  });
  return !is_active;
}

void forget_pending_unless(bool (*is_request)(int handle)) {
  visit_pending([&](Pending& pending) { return !is_request(pending.request); });
}

bool watch_pending(const int* requests, int count) {
  bool found = false;
  visit_pending([&](Pending& pending) {
    if (const int* place = find_integer(requests, count, pending.request)) {
      pending.watched_at = place;
      found = true;
    }
    return false;
  });
  return found;
}

void settle_pending(const int* requests, int count, Outcome outcome) {
  visit_pending([&](Pending& pending) {
    if (pending.watched_at < requests || pending.watched_at >= requests + count) return false;
    const bool is_gone = *pending.watched_at != pending.request;
    const int position = static_cast<int>(pending.watched_at - requests) + 1;
    pending.watched_at = nullptr;
    bool is_reported = !outcome.flag || *outcome.flag;
    if (is_reported && outcome.indices) {
      is_reported =
          find_integer(outcome.indices, outcome.outcount ? *outcome.outcount : 1, position);
    }
    // After a failure of several requests only the statuses, which may be ignored, tell which are
    // complete. Delivering early does no harm, so it is done now and again later.
    const bool is_unknown = outcome.code == MPI_ERR_IN_STATUS && !outcome.indices;
    if (pending.is_active && (is_gone || is_reported || is_unknown)) pending.deliver();
    if (is_reported && !is_unknown) pending.is_active = false;
    return is_gone;
  });
}

}  // namespace bulkhead::fortran
