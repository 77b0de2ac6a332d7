// Receiving into a GPU's memory, and from a neighbour's. A receive whose device fails goes on
// taking its message, and drops it, so that the sender is not left waiting.
#include <cstring>

#include "core/gpu/errors.hpp"
#include "core/inject/inject.hpp"
#include "core/p2p/gpu_transfer.hpp"
#include "core/p2p/point_to_point.hpp"

namespace bulkhead {

void Receive::store_on_gpu(std::span<const std::byte> piece) {
  if (!gpu_ && gpu_failure_ == GpuFailure::none && !prepare_for_gpu()) {
    note_gpu_failure({MPI_ERR_NO_MEM}, GpuFailure::here);
    gpu_failure_ = GpuFailure::here;
  }
  if (!gpu_) return;
  if (!gpu_->upload.is_started()) gpu_->upload.start(data_, wanted_);
  gpu_->upload.write(Data::raw(piece.data(), std::ssize(piece)), 0, std::ssize(piece));
}

bool Receive::begin_mapped_read(Link& link, const BulkKey& key,
                                std::span<const std::byte> description) {
  gpu::SharedAllocation allocation;
  std::memcpy(&allocation, description.data(), sizeof allocation);
  if (!link.shares_gpus || !gpu::driver() || consumes_ || wanted_ == 0) return false;
  // A failure that is to be injected in the middle of a body needs one that has pieces.
  if (awaits_point(Point::receive_body)) return false;
  Result<staging::Gpu*> own =
      data_.on_gpu ? staging::gpu_holding(data_) : staging::gpus().for_memory(data_.base);
  if (!own || !*own || (link.bulk && !link.bulk->is_exposed(key))) return false;
  // A receive into host memory must not wait for this rank's kernels.
  if (!data_.on_gpu && !(*own)->device->default_stream_is_idle()) return false;
  if (!prepare_for_gpu()) return false;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Data from{reinterpret_cast<std::byte*>(key.address), nullptr, wanted_, true};
  if (peer_ != &self()) {
    const auto offset = static_cast<Count>(key.address - allocation.address);
    if (offset < 0 || allocation.bytes < wanted_ || offset > allocation.bytes - wanted_)
      return false;
    gpu_->mapping = (*own)->map(*peer_, allocation);
    if (!gpu_->mapping) return false;
    ++gpu_->mapping->users;
    from.base = gpu_->mapping->base + offset;
    link.bulk->prepare_to_read();
  }
  gpu_->mapped_read.start(from, data_, wanted_, gpu_->mapping ? *own : nullptr);
  queue_read(key);
  return true;
}

bool Receive::poll_mapped_read(Link& link) {
  if (!gpu_->mapped_read.advance()) return false;
  gpu_->end_mapped_read();
  // A sender that has failed may have given its buffer back to the program.
  const bool is_whole =
      gpu_->mapped_read.status().ok() && (!link.bulk || link.bulk->is_exposed(key_));
  if (is_whole) pass_point(Point::receive_body);
  end_read(link, is_whole);
  return true;
}

void Receive::on_body_failed(Link& from, const Frame& frame) {
  auto* receive = static_cast<Receive*>(numbered(frame.words[0], from.peer, false));
  if (receive) receive->fail_with_sender(frame.words[1]);
}

void Receive::fail_with_sender(std::uint64_t sent_code) {
  const auto code = static_cast<int>(sent_code);
  gpu_failure_ = GpuFailure::at_sender;
  abort(code == MPI_ERR_NO_MEM || gpu::is_error_code(code) ? code : MPIX_ERR_GPU);
}

}  // namespace bulkhead
