// What a transfer needs while it copies to or from a GPU's memory. gpu_send.cpp and gpu_receive.cpp
// use it. The frames are those of host memory, so each end is free to have either kind.
#pragma once

#include "core/p2p/transfer.hpp"
#include "core/staging/copy.hpp"

namespace bulkhead {

class GpuTransfer final : public Task {
 public:
  explicit GpuTransfer(Transfer& owner) : owner_(owner) {}
  ~GpuTransfer() { end_mapped_read(); }

  // Starts no further copy, and tells whether all are over. If not, the owner is asked to finish
  // again later.
  bool settle();
  void end_mapped_read() {
    if (mapping) --std::exchange(mapping, nullptr)->users;
  }

  staging::Download download;
  staging::Upload upload;
  Status failure;  // A sender's, until the receiver has been told.
  // A sender that lets its receiver map the buffer first waits for this event.
  staging::Gpu* gpu = nullptr;
  gpu::Event buffer_is_written = nullptr;
  gpu::SharedAllocation allocation;
  bool cannot_share = false;
  // The receiver's side of that.
  staging::GpuCopy mapped_read;
  staging::Mapping* mapping = nullptr;

 private:
  void run() override { owner_.finish(); }

  Transfer& owner_;
};

}  // namespace bulkhead
