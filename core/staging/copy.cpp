#include "core/staging/copy.hpp"

#include <algorithm>

namespace bulkhead::staging {

void GpuCopy::start(const Data& from, const Data& to, Count bytes, Gpu* mapped_in) {
  BULKHEAD_CHECK(!is_running_ && (from.on_gpu || to.on_gpu));
  from_ = from;
  to_ = to;
  bytes_ = bytes;
  moved_ = 0;
  status_ = {};
  is_running_ = true;
  direct_gpu_ = nullptr;
  if (bytes == 0 || try_start_directly(mapped_in)) return;
  if (from.on_gpu) download_.start(from, bytes, mapped_in);
  if (to.on_gpu) upload_.start(to, bytes);
}

// One call serves if the device reaches both sides. Between two of the process's own contexts it
// would follow the default stream of only one.
bool GpuCopy::try_start_directly(Gpu* mapped_in) {
  if (from_.layout || to_.layout) return false;
  Result<Gpu*> holder = mapped_in ? mapped_in : gpu_holding(from_.on_gpu ? from_ : to_);
  if (!holder) return false;
  if (from_.on_gpu && to_.on_gpu) {
    if (*gpu_holding(to_) != *holder) return false;
  } else {
    const std::byte* host = from_.on_gpu ? to_.base : from_.base;
    if (!gpu::driver()->is_pinned(host, bytes_)) return false;
  }
  direct_gpu_ = *holder;
  direct_stream_ = to_.on_gpu ? gpu::Stream::upload : gpu::Stream::download;
  status_ = direct_gpu_->device->copy(direct_stream_, {to_.base, from_.base, bytes_});
  Result<gpu::Event> end = direct_gpu_->record(direct_stream_);
  if (status_.ok()) status_ = end.status();
  direct_end_ = *end;
  return true;
}

void GpuCopy::move_pieces() {
  for (int turn = 0; turn < Tuning::gpu_chunks_ahead && moved_ < bytes_; ++turn) {
    if (to_.on_gpu && !upload_.has_room()) return;
    Count size = std::min(bytes_ - moved_, Tuning::gpu_chunk_bytes);
    if (!from_.on_gpu) {
      upload_.write(from_, moved_, size);
    } else if (const Chunk* chunk = download_.next()) {
      size = chunk->size;
      to_.on_gpu ? upload_.write(chunk->data(), 0, size) : to_.write(moved_, size, chunk->bytes);
      download_.drop_front();
    } else {
      return;
    }
    moved_ += size;
    note_activity();
  }
}

bool GpuCopy::advance() {
  if (!is_running_) return true;
  if (direct_end_) {
    Result<bool> passed = direct_gpu_->has_passed(direct_stream_, direct_end_);
    if (passed && !*passed) return false;
    if (status_.ok()) status_ = passed.status();
    direct_end_ = nullptr;
  } else if (!direct_gpu_ && bytes_ > 0) {
    const auto note_failures = [this] {
      if (status_.ok() && from_.on_gpu) status_ = download_.status();
      if (status_.ok() && to_.on_gpu) status_ = upload_.status();
    };
    move_pieces();
    note_failures();
    if (!status_.ok()) stop();
    if (moved_ < bytes_ || download_.is_busy() || upload_.is_busy()) return false;
    note_failures();
  }
  is_running_ = false;
  return true;
}

void GpuCopy::stop() {
  moved_ = bytes_;
  download_.stop();
  upload_.stop();
}

}  // namespace bulkhead::staging
