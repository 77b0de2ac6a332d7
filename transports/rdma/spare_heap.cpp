#include "transports/rdma/spare_heap.hpp"

#include <cstdlib>
#include <new>

#include "core/base/reserve.hpp"
#include "core/config/tuning.hpp"

namespace bulkhead::rdma {
namespace {

// The spare is first taken in blocks that `malloc` does not map by themselves: freed, they stay in
// the heap, and join. It comes back in as few as possible.
constexpr std::size_t block_bytes = std::size_t{64} << 10;
constexpr std::size_t joined_bytes = std::size_t{8} << 20;

// With the word that `malloc` keeps before it, so that two halves fill a whole.
void* take_exactly(std::size_t bytes) { return std::malloc(bytes - sizeof(std::size_t)); }

// Address space only, until it is needed.
constexpr std::size_t reserve_bytes = std::size_t{16} << 20;
constinit Reserve reserve;

bool can_allocate(std::size_t bytes) {
  void* volatile block = std::malloc(bytes);
  const bool has_it = block != nullptr;
  std::free(block);
  return has_it;
}

}  // namespace

void make_heap_for_this_thread() { can_allocate(block_bytes); }

Status SpareHeap::open(const char* user) {
  std::size_t bytes = 0;
  for (void* block = nullptr;
       bytes < Tuning::rdma_spare_heap_bytes && (block = take_exactly(block_bytes));
       bytes += block_bytes) {
    blocks_ = ::new (block) Block{blocks_};
  }
  counts_[0] = bytes / joined_bytes;
  last_block_ = take_exactly(block_bytes);
  if (!last_block_ || !reserve.set_aside(reserve_bytes)) {
    return fail(MPI_ERR_NO_MEM, "%s needs %zu MiB of free address space.", user,
                (Tuning::rdma_spare_heap_bytes + reserve_bytes) >> 20);
  }
  start_timer(*this);
  return {};
}

SpareHeap::~SpareHeap() {
  stop_timer(*this);
  release();
  std::free(last_block_);
}

Nanoseconds SpareHeap::on_tick(Nanoseconds /*now*/) {
  make_heap_for_this_thread();
  return INT64_MAX;
}

void SpareHeap::look() {
  if (is_lent_) return;
  looker_ = &this_thread;
  is_exhausted_ = !can_allocate(block_bytes);
}

void SpareHeap::look_now_and_then() {
  const Nanoseconds now = monotonic_now();
  const Nanoseconds pause = Tuning::rdma_heap_look_every * (is_exhausted_ ? 10 : 1);
  if (now - looked_at_ < pause && looker_ == &this_thread) return;
  looked_at_ = now;
  look();
}

void SpareHeap::release() {
  is_lent_ = true;
  while (blocks_) std::free(std::exchange(blocks_, blocks_->next));
}

// What is left of a block that the back end has used comes back in halves. The counts are kept,
// since an allocation that fails takes several system calls.
void SpareHeap::retake() {
  is_lent_ = false;
  std::size_t missing = 0;
  std::size_t size = joined_bytes;
  for (std::size_t& count : counts_) {
    const std::size_t wanted = std::exchange(count, 0) + 2 * missing;
    for (void* block = nullptr; count < wanted && (block = take_exactly(size)); ++count) {
      blocks_ = ::new (block) Block{blocks_};
    }
    missing = wanted - count;
    size /= 2;
  }
}

void* SpareHeap::take(std::size_t bytes) {
  void* block = is_lent_ ? nullptr : std::malloc(bytes);
  return block ? block : reserve.take(bytes);
}

void SpareHeap::give_back(void* block) {
  if (reserve.owns(block)) return reserve.give_back(block);
  std::free(block);
}

}  // namespace bulkhead::rdma
