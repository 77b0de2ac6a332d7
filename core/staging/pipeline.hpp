// Moves a GPU buffer's packed form to or from the host, through pinned chunks. The device copies
// some while the CPU works on others. Nothing here waits or throws: the owner polls, and keeps the
// buffer and the object until it is no longer busy.
#pragma once

#include "core/staging/gpus.hpp"

namespace bulkhead::staging {

// The GPU that holds a buffer for which `on_gpu` is set.
Result<Gpu*> gpu_holding(const Data& data);

class Pipeline {
 public:
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  // For the first `bytes` of `data`. `holder` is its GPU, if that is known.
  void start(const Data& data, Count bytes, Gpu* holder = nullptr);
  bool is_started() const { return is_started_; }
  // The first failure, after which nothing more is copied.
  Status status() const { return status_; }
  // Starts no further copy.
  void stop();
  // Whether the device may still touch the buffer. Once stopped and not busy, it may start again.
  bool is_busy();

 protected:
  explicit Pipeline(gpu::Stream stream) : stream_(stream) {}
  ~Pipeline() { BULKHEAD_INVARIANT(chunks_.empty()); }

  Chunk* take_chunk();  // Null after a failure.
  void start_copy(Chunk& chunk);
  bool is_copied(Chunk& chunk);
  void drop_front();
  bool has_more() const { return status_.ok() && assigned_ < bytes_; }
  Chunk& front() { return static_cast<Chunk&>(chunks_.front()); }

  BorrowedList<Releasable> chunks_;  // Those whose copy has been started, in order.
  int chunk_count_ = 0;
  Chunk* filling_ = nullptr;  // An upload's, which the CPU is still writing.

 private:
  void note(Status status);

  const gpu::Stream stream_;
  Gpu* gpu_ = nullptr;
  Data data_;
  Count bytes_ = 0;
  Count assigned_ = 0;  // To chunks.
  Status status_;
  bool is_started_ = false;
};

class Download final : public Pipeline {
 public:
  Download() : Pipeline(gpu::Stream::download) {}

  // The next chunk, or null if it has not come. It stays the next until `drop_front`.
  Chunk* next();
  using Pipeline::drop_front;
};

class Upload final : public Pipeline {
 public:
  Upload() : Pipeline(gpu::Stream::upload) {}

  // Takes the next `size` bytes from host memory. It never refuses: behind a long kernel, it takes
  // as many chunks as it needs.
  void write(const Data& from, Count offset, Count size);
  // For a writer that can wait.
  bool has_room() { return !is_busy() || chunk_count_ < Tuning::gpu_chunks_ahead; }

 private:
  Count filled_ = 0;  // Of `filling_`.
};

}  // namespace bulkhead::staging
