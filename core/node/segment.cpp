#include "core/node/segment.hpp"

#include <linux/futex.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/pages.hpp"
#include "core/base/resource_limits.hpp"
#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "core/report/trace.hpp"

namespace bulkhead {

void RankSlot::join() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&liveness, &attributes);
  pthread_mutexattr_destroy(&attributes);
  pthread_mutex_lock(&liveness);
  // Our watcher sleeps on the word without locking; this bit makes the kernel wake it.
  const_cast<FutexWord&>(liveness_word()).fetch_or(FUTEX_WAITERS);
  service_thread = ThreadFolder::own();
  presence.store(Presence::joined);
}

void RankSlot::leave() {
  presence.store(Presence::left);
  pthread_mutex_unlock(&liveness);
}

const FutexWord& RankSlot::liveness_word() const {
  return reinterpret_cast<const FutexWord&>(liveness.__data.__lock);
}

bool RankSlot::has_died() const {
  return (liveness_word().load(std::memory_order_acquire) & FUTEX_OWNER_DIED) != 0;
}

void RankSlot::wake_sleeper() {
  // Of many senders, one pays for the system call.
  const Sleeper thread = sleeper.exchange(Sleeper::nobody);
  if (thread == Sleeper::nobody) return;
  futex_ring(thread == Sleeper::program ? program_futex : service_futex);
}

Status NodeSegment::open_kill_switch() {
  kill_switch_ = new KillSwitch;
  return kill_switch_->open();
}

Status NodeSegment::open(Shape shape, const SharedSegment::Ticket* ticket) {
  constexpr std::size_t segment_header_bytes = 128;
  const std::size_t count = shape.size;
  areas_ = whole_pages(segment_header_bytes + count * sizeof(RankSlot));
  area_bytes_ = whole_pages(shape.area_bytes);
  heaps_ = areas_ + count * area_bytes_;
  heap_bytes_ = shape.size <= Tuning::small_node_ranks ? Tuning::node_heap_bytes
                                                       : Tuning::node_heap_bytes_large_node;
  const std::size_t bytes = heaps_ + count * heap_bytes_;
  const Nanoseconds patience = settings().start_timeout == 0 ? INT64_MAX : settings().start_timeout;
  auto mapped = ticket ? SharedSegment::open(*ticket, patience) : SharedSegment::create(bytes);
  if (!mapped) return mapped.status();
  if (mapped->ticket().bytes != bytes) {
    return fail(MPI_ERR_NOT_SAME,
                "the ranks on this machine differ in version or BULKHEAD_TRANSPORTS");
  }
  if (!ticket) BULKHEAD_TRY(mapped->back(0, areas_));
  if (!ticket && count > 1) BULKHEAD_TRY(mapped->offer());
  mapped->exclude_from_core_files();

  memory_ = new SharedSegment(std::move(*mapped));
  size_ = shape.size;
  own_rank_ = shape.own_rank;
  endings_ = reinterpret_cast<std::atomic<std::uint32_t>*>(memory_->base());
  slots_ = reinterpret_cast<RankSlot*>(memory_->base() + segment_header_bytes);

  RankSlot& own = own_slot();
  own.job_rank = shape.own_job_rank;
  own.process = ProcessId::own();
  if (kill_switch_) own.kill_switch = kill_switch_->ticket();
  BULKHEAD_TRACE(startup, "%s the node segment of %zu KiB", ticket ? "mapped" : "made",
                 bytes >> 10);
  if (sched_getaffinity(0, sizeof own.cores, &own.cores) != 0) {
    for (int core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &own.cores);
  }
  return {};
}

void NodeSegment::close() {
  delete memory_;
  delete kill_switch_;
  *this = {};
}

void NodeSegment::kill(int rank) const {
  RankSlot& slot = slots_[rank];
  slot.is_condemned.store(true);
  // Once is enough, and a process that is slow to die would keep each datagram in our buffer.
  if (!slot.was_signalled.load() && kill_switch_->trip(slot.kill_switch)) {
    slot.was_signalled.store(true);
  }
  futex_ring(slot.service_futex);  // For one that has to end itself.
}

void NodeSegment::count_cores() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  for (int rank = 0; rank < size_; ++rank) CPU_OR(&cores, &cores, &slots_[rank].cores);
  cores_ = std::min(CPU_COUNT(&cores), cores_in_quota());
  ranks_beyond_cores_ = size_ - cores_;
  BULKHEAD_TRACE(startup, "%d ranks on this node share %d CPUs", size_, cores_);
}

void NodeSegment::announce_end(int rank) const {
  if (slots_[rank].announced.load()) return;
  endings_->fetch_add(1);
  for (int step = 1; step <= size_; ++step) {
    const int other = (own_rank_ + step) % size_;
    if (other == rank) continue;
    slots_[other].wake();
    // Its service thread lets go of the dead rank's pages, even if its program is computing.
    if (slots_[other].maps_windows.load() && slots_[rank].presence.load() != Presence::left) {
      futex_ring(slots_[other].service_futex);
    }
  }
  // Last, so that if this process dies half way, whoever finds that out announces again.
  slots_[rank].announced.store(true);
}

}  // namespace bulkhead
