// Reads a sender's memory with process_vm_readv(2). The sender never waits for a reader: it raises
// `key_generation` before it takes a buffer back, and a reader that sees that discards what it got.
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

#include "transports/shm/link.hpp"

namespace bulkhead::shm {

// Yama's usual policy lets only a process's ancestors read it. This adds the launcher's other
// descendants; without Yama it fails, and is not needed.
ReadPermission::ReadPermission() {
  const pid_t launcher = getppid();
  given_ = engine().node.size() > 1 && launcher > 1 && single_copy_is_used() &&
           prctl(PR_SET_PTRACER, launcher) == 0;
}

ReadPermission::~ReadPermission() {
  if (given_) prctl(PR_SET_PTRACER, 0);
}

BulkKey ShmLink::expose(const std::byte* buffer) {
  return {reinterpret_cast<std::uintptr_t>(buffer), key_generation_};
}

void ShmLink::withdraw() {
  if (!backed_) return;
  out_header_->key_generation.store(++key_generation_, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool ShmLink::prepare_to_read() {
  if (reading_is_forbidden_ || engine().node.pid_of(peer.local_rank) == 0) return false;
  // Our program may go off to compute, and then the sender must know to wake us.
  set_backlogged(true);
  notify_peer();
  return true;
}

bool ShmLink::is_exposed(const BulkKey& key) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  // A dead process's id can pass to another.
  return in_header_->key_generation.load(std::memory_order_acquire) == key.generation &&
         !peer_slot_.has_died();
}

bool ShmLink::read(const BulkKey& key, Count offset, std::span<std::byte> into) {
  if (!is_exposed(key)) return false;
  const iovec ours{into.data(), into.size()};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec theirs{reinterpret_cast<void*>(key.address + offset), into.size()};
  const ssize_t got =
      process_vm_readv(engine().node.pid_of(peer.local_rank), &ours, 1, &theirs, 1, 0);
  if (got < 0 && errno != EFAULT && errno != ENOMEM) reading_is_forbidden_ = true;
  const bool is_whole = got == static_cast<ssize_t>(into.size()) && is_exposed(key);
  // A sender that is awake will wake our service thread if our program leaves to compute.
  peer_slot_.wake();
  return is_whole;
}

}  // namespace bulkhead::shm
