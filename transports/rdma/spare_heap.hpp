// UCX and libfabric take memory from the heap when they connect and when their pools grow. Without,
// they drop messages, spin or abort, and neither has a hook for allocation. So some of the heap is
// held from the start. Once the rest is exhausted, this part is freed for the length of each call
// into them, and a rank that has no memory left can still recover.
#pragma once

#include <array>
#include <cstddef>

#include "core/engine/lock.hpp"
#include "core/engine/service.hpp"

namespace bulkhead::rdma {

class SpareHeap final : Timer {
 public:
  // Around a call into the back end.
  class Lent {
   public:
    explicit Lent(SpareHeap& heap) : heap_(heap.is_needed() && !heap.is_lent_ ? &heap : nullptr) {
      if (heap_) [[unlikely]]
        heap_->release();
    }
    Lent(const Lent&) = delete;
    Lent& operator=(const Lent&) = delete;
    ~Lent() {
      if (heap_) [[unlikely]]
        heap_->retake();
    }

   private:
    SpareHeap* heap_;
  };

  ~SpareHeap();
  Status open(const char* user);
  // Finds out whether the heap is exhausted; the second only if that was not done just now.
  void look();
  void look_now_and_then();
  // Meanwhile nothing else may allocate from the heap.
  bool is_lent() const { return is_lent_; }

  // For what must be kept of a message: from the heap, or else from a reserve. May give null.
  void* take(std::size_t bytes);
  static void give_back(void* block);

 private:
  struct Block {
    Block* next;
  };

  // Threads have heaps of their own, so what one has found does not hold for another.
  bool is_needed() const { return is_exhausted_ && looker_ == &this_thread; }
  void release();
  void retake();
  Nanoseconds on_tick(Nanoseconds now) override;

  Block* blocks_ = nullptr;
  void* last_block_ = nullptr;            // Never lent, so that the heap does not shrink.
  std::array<std::size_t, 19> counts_{};  // Of blocks, by how often their size was halved.
  const void* looker_ = nullptr;
  Nanoseconds looked_at_ = 0;
  bool is_exhausted_ = false;
  bool is_lent_ = false;
};

// The C library makes a thread's heap at its first allocation, and cannot once address space is
// exhausted.
void make_heap_for_this_thread();

}  // namespace bulkhead::rdma
