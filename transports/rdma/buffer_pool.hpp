// Operations, each with a registered buffer. Every send is from one of these, so a send that cannot
// be cancelled can be abandoned. Enough to go on with are pinned at start.
#pragma once

#include <array>

#include "core/config/tuning.hpp"
#include "transports/rdma/device.hpp"

namespace bulkhead::rdma {

class BufferPool {
 public:
  static constexpr std::size_t headers_bytes = 64;  // Beside the longest eager payload.

  explicit BufferPool(Device& device) : device_(device) {}
  ~BufferPool();
  Status open();
  // Before the device closes. The buffers stay mapped.
  void deregister();

  // With room for `bytes`, up to `Tuning::rdma_staging_bytes`, but none in use. Null if there is no
  // buffer now. Some are kept for the recovery lane.
  Operation* take(Operation::Kind kind, Lane lane, std::size_t bytes);
  void give_back(Operation& operation);
  // Lets it try to grow again, after it could not.
  void forget_shortage() { may_grow_ = true; }

  int busy_count = 0;  // Operations that will come back by themselves.

 private:
  struct Slab : Listed<Slab> {
    std::size_t bytes = 0;
    Registration registration;
  };
  struct SizeClass {
    std::size_t capacity;
    int first_count;
    int available = 0;
    BorrowedList<Operation> free{};
    // The part of the newest slab that has not been touched.
    std::byte* fresh = nullptr;
    int fresh_count = 0;
    void* descriptor = nullptr;

    std::size_t stride() const { return (sizeof(Operation) + capacity + 63) / 64 * 64; }
  };

  bool grow(SizeClass& sizes, std::size_t count);
  static Operation& make_fresh(SizeClass& sizes);
  bool has_one(SizeClass& sizes, Lane lane);

  Device& device_;
  BorrowedList<Slab> slabs_;  // Each stands at the start of its own mapping.
  std::array<SizeClass, 4> classes_{{{512, 192},
                                     {Tuning::rdma_batch_bytes, 8},
                                     {Tuning::rdma_eager_to + headers_bytes, 8},
                                     {Tuning::rdma_staging_bytes, 0}}};
  std::size_t total_bytes_ = 0;
  bool may_grow_ = true;
};

// A space and a sentence that gives `ulimit -l`, or "" if there is no limit.
std::array<char, 80> locked_memory_limit();

}  // namespace bulkhead::rdma
