#include "core/staging/pipeline.hpp"

#include <algorithm>

#include "core/gpu/errors.hpp"

namespace bulkhead::staging {

Result<Gpu*> gpu_holding(const Data& data) {
  const std::byte* address =
      data.layout ? find_gpu_memory(data.base, data.layout, data.bytes) : data.base;
  Result<Gpu*> holder = address ? gpus().for_memory(address) : nullptr;
  // The program has freed the memory since it named it.
  return holder && !*holder ? Status{MPIX_ERR_GPU} : holder;
}

void Pipeline::start(const Data& data, Count bytes, Gpu* holder) {
  BULKHEAD_CHECK(chunks_.empty() && !filling_);
  Result<Gpu*> found = holder ? holder : gpu_holding(data);
  gpu_ = *found;
  status_ = found.status();
  data_ = data;
  bytes_ = bytes;
  assigned_ = 0;
  is_started_ = true;
}

void Pipeline::stop() {
  bytes_ = assigned_;
  if (filling_) std::exchange(filling_, nullptr)->put_back();
}

bool Pipeline::is_busy() {
  while (!chunks_.empty() && is_copied(front())) drop_front();
  return !chunks_.empty();
}

void Pipeline::note(Status status) {
  if (status_.ok()) status_ = status;
}

Chunk* Pipeline::take_chunk() {
  // Enough chunks to overlap, each of a multiple of 64 bytes.
  const Count each = std::clamp((bytes_ / Tuning::gpu_chunks_ahead + 63) / 64 * 64,
                                Tuning::gpu_piece_from, Tuning::gpu_chunk_bytes);
  const Count size = std::min(each, bytes_ - assigned_);
  Result<Chunk*> chunk = gpus().is_stopped() ? Status{MPIX_ERR_GPU} : gpu_->take_chunk(size);
  note(chunk.status());
  if (!chunk) return nullptr;
  (*chunk)->offset = std::exchange(assigned_, assigned_ + size);
  (*chunk)->size = size;
  return *chunk;
}

void Pipeline::start_copy(Chunk& chunk) {
  const auto copy = [&](const Rectangle& part) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the base may be MPI_BOTTOM.
    auto* own =
        reinterpret_cast<std::byte*>(reinterpret_cast<Count>(data_.base) + part.displacement);
    std::byte* packed = chunk.bytes + part.packed_offset;
    if (!status_.ok()) return;
    status_ = gpu_->device->copy(
        stream_,
        stream_ == gpu::Stream::download
            ? gpu::Copy{packed, own, part.width, part.rows, part.packed_stride, part.stride}
            : gpu::Copy{own, packed, part.width, part.rows, part.stride, part.packed_stride});
  };
  if (data_.layout) {
    data_.layout->for_each_rectangle(chunk.offset, chunk.size, copy);
  } else {
    copy({.displacement = chunk.offset, .width = chunk.size});
  }
  Result<gpu::Event> event = gpu_->record(stream_);
  note(event.status());
  chunk.copied = *event;
  chunks_.push_back(chunk);
  ++chunk_count_;
}

bool Pipeline::is_copied(Chunk& chunk) {
  if (!chunk.copied) return true;
  Result<bool> passed = gpu_->has_passed(stream_, chunk.copied);
  note(passed.status());
  if (!passed || *passed) chunk.copied = nullptr;
  return !chunk.copied;
}

void Pipeline::drop_front() {
  front().put_back();
  --chunk_count_;
}

Chunk* Download::next() {
  while (has_more() && chunk_count_ < Tuning::gpu_chunks_ahead) {
    if (Chunk* chunk = take_chunk()) start_copy(*chunk);
  }
  return !chunks_.empty() && is_copied(front()) && status().ok() ? &front() : nullptr;
}

void Upload::write(const Data& from, Count offset, Count size) {
  while (size > 0 && (filling_ || has_more())) {
    if (!filling_) {
      is_busy();  // Frees the chunks that the device has read.
      filling_ = take_chunk();
      filled_ = 0;
      if (!filling_) return;
    }
    const Count piece = std::min(size, filling_->size - filled_);
    from.read(offset, piece, filling_->bytes + filled_);
    offset += piece;
    size -= piece;
    filled_ += piece;
    if (filled_ == filling_->size) start_copy(*std::exchange(filling_, nullptr));
  }
}

}  // namespace bulkhead::staging
