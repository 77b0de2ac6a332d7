// Copies between two buffers, of which at least one is in a GPU's memory.
#pragma once

#include "core/staging/pipeline.hpp"

namespace bulkhead::staging {

// It never waits or throws. The owner polls it to its end, and keeps both buffers until then.
class GpuCopy {
 public:
  // `mapped_in` is given if `from` is a neighbour's memory, which has been mapped there.
  void start(const Data& from, const Data& to, Count bytes, Gpu* mapped_in = nullptr);
  // True once it is over, and the device touches neither buffer.
  bool advance();
  // Starts no further part of it.
  void stop();
  bool is_running() const { return is_running_; }
  Status status() const { return status_; }

 private:
  bool try_start_directly(Gpu* mapped_in);
  void move_pieces();

  Data from_;
  Data to_;
  Count bytes_ = 0;
  Count moved_ = 0;
  Download download_;
  Upload upload_;
  // For a copy that needs no chunks.
  Gpu* direct_gpu_ = nullptr;
  gpu::Stream direct_stream_{};
  gpu::Event direct_end_ = nullptr;
  Status status_;
  bool is_running_ = false;
};

}  // namespace bulkhead::staging
