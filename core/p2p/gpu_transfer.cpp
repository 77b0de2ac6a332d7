#include "core/p2p/gpu_transfer.hpp"

#include <new>

#include "core/gpu/errors.hpp"

namespace bulkhead {

bool GpuTransfer::settle() {
  download.stop();
  upload.stop();
  mapped_read.stop();
  if (buffer_is_written) {
    Result<bool> passed = gpu->has_passed(gpu::Stream::download, buffer_is_written);
    if (!passed || *passed) buffer_is_written = nullptr;
  }
  const bool is_over =
      !buffer_is_written && !download.is_busy() && !upload.is_busy() && mapped_read.advance();
  if (!is_over) schedule_poll(*this);
  return is_over;
}

bool Transfer::prepare_for_gpu() {
  gpu_ = new (std::nothrow) GpuTransfer(*this);
  return gpu_ != nullptr;
}

void Transfer::note_gpu_failure(Status status, GpuFailure where) {
  if (status.ok() || (outcome_ != MPI_SUCCESS && outcome_ != MPI_ERR_TRUNCATE)) return;
  outcome_ = status.code;
  gpu_failure_ = where;
}

bool Transfer::leave_gpu() {
  if (!gpu_->settle()) return false;
  if (!completion.cancelled) note_gpu_failure(gpu_->upload.status(), GpuFailure::here);
  delete std::exchange(gpu_, nullptr);
  return true;
}

Status Transfer::explain_gpu_failure() const {
  return gpu::explain(completion.error,
                      gpu_failure_ == GpuFailure::here ? "this rank's" : "the sender's");
}

}  // namespace bulkhead
