// The engine's part for GPUs: for each context that holds a program's buffer, the pinned chunks
// through which copies pass, and the neighbours' allocations that are mapped there.
#pragma once

#include "core/engine/engine.hpp"
#include "core/staging/releaser.hpp"

namespace bulkhead::staging {

class Gpu;

// Pinned memory that holds `size` bytes of a buffer's packed form, from `offset` on. A link may
// borrow it, and it is free again once both the link and its user are done.
class Chunk final : public Releasable, public Loan {
 public:
  Chunk(Gpu& gpu, Count capacity) : capacity(capacity), gpu_(gpu) {}
  ~Chunk() override;
  Data data() const { return Data::raw(bytes, size); }
  // Takes it from its list.
  void put_back();

  const Count capacity;
  std::byte* bytes = nullptr;
  Count offset = 0;
  Count size = 0;
  gpu::Event copied = nullptr;  // Null unless the device is using it.

 private:
  friend class Gpu;
  void give_back() override;

  Gpu& gpu_;
  bool has_user_ = false;
  int idle_checks_ = 0;
};

// A neighbour's allocation. It stays mapped for a while, since mapping is slow, but not for long,
// since the owner cannot get the memory back meanwhile.
class Mapping final : public Releasable {
 public:
  Mapping(Gpu& gpu, const Peer& owner, const gpu::SharedAllocation& allocation);
  ~Mapping() override;

  std::byte* const base;  // Null if it could not be mapped.
  int users = 0;

 private:
  friend class Gpu;

  Gpu& gpu_;
  const Peer& owner_;
  const gpu::SharedAllocation allocation_;
  int idle_checks_ = 0;
};

class Gpu : public Listed<Gpu> {
 public:
  Gpu(gpu::Context context, std::unique_ptr<gpu::Device> device, Releaser& releaser)
      : context(context), device(std::move(device)), releaser_(releaser) {}
  ~Gpu();

  // `bytes` is at most `Tuning::gpu_chunk_bytes`.
  Result<Chunk*> take_chunk(Count bytes);
  // Null if it cannot be mapped. The caller counts itself among the users.
  Mapping* map(const Peer& owner, const gpu::SharedAllocation& allocation);

  // The device's calls of these names. A thread that is about to sleep is woken for the event.
  Result<gpu::Event> record(gpu::Stream stream);
  Result<bool> has_passed(gpu::Stream stream, gpu::Event event);

  void release_unused();

  const gpu::Context context;
  const std::unique_ptr<gpu::Device> device;

 private:
  friend class Chunk;
  BorrowedList<Releasable>& free_chunks(Count bytes) {
    return free_chunks_[bytes > Tuning::gpu_small_chunk_bytes];
  }

  Releaser& releaser_;
  BorrowedList<Releasable> free_chunks_[2];  // The latest to be used is last.
  BorrowedList<Releasable> mappings_;        // Likewise.
  int mapping_count_ = 0;
  bool will_wake_[2] = {};  // By stream: a wake-up follows its latest event.
};

class Gpus final : public Component {
 public:
  static constexpr EnginePart id = EnginePart::gpus;
  ~Gpus() override;

  // For the context that owns the memory. Pageable memory gets any of the program's, or null.
  Result<Gpu*> for_memory(const void* address);
  // Waits for all copies, and refuses further ones.
  void stop();
  bool is_stopped() const { return is_stopped_; }

 private:
  void on_check(Nanoseconds now) override;

  Releaser releaser_;
  BorrowedList<Gpu> gpus_;  // Owned. Those whose context is gone stay, for chunks refer to them.
  Nanoseconds checked_at_ = 0;
  bool is_stopped_ = false;
};

inline Gpus& gpus() { return *engine().part<Gpus>(); }

}  // namespace bulkhead::staging
