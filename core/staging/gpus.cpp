#include "core/staging/gpus.hpp"

#include <new>

#include "core/report/trace.hpp"

namespace bulkhead::staging {

Chunk::~Chunk() {
  if (bytes && gpu_.device->exists()) gpu_.device->free_pinned(bytes);
}

void Chunk::put_back() {
  unlink();
  has_user_ = false;
  idle_checks_ = 0;
  if (outstanding == 0) gpu_.free_chunks(capacity).push_back(*this);
}

void Chunk::give_back() {
  if (--outstanding == 0 && !has_user_) put_back();
}

Mapping::Mapping(Gpu& gpu, const Peer& owner, const gpu::SharedAllocation& allocation)
    : base(gpu.device->map(allocation)), gpu_(gpu), owner_(owner), allocation_(allocation) {
  BULKHEAD_TRACE(gpu, "%s allocation %" PRIu64 " of rank %u", base ? "mapped" : "cannot map",
                 allocation.id, owner.name.rank);
}

Mapping::~Mapping() {
  if (base && gpu_.device->exists()) gpu_.device->unmap(base);
}

Gpu::~Gpu() {
  for (BorrowedList<Releasable>* list : {&free_chunks_[0], &free_chunks_[1], &mappings_}) {
    while (!list->empty()) delete &list->pop_front();
  }
}

Result<Chunk*> Gpu::take_chunk(Count bytes) {
  BorrowedList<Releasable>& free = free_chunks(bytes);
  if (free.empty()) {
    const bool is_small = bytes <= Tuning::gpu_small_chunk_bytes;
    const Count capacity = is_small ? Tuning::gpu_small_chunk_bytes : Tuning::gpu_chunk_bytes;
    std::unique_ptr<Chunk> made(new (std::nothrow) Chunk(*this, capacity));
    if (!made) return Status{MPI_ERR_NO_MEM};
    Result<std::byte*> memory = device->allocate_pinned(capacity);
    BULKHEAD_TRY(memory.status());
    made->bytes = *memory;
    free.push_back(*made.release());
  }
  auto& chunk = static_cast<Chunk&>(free.back());
  chunk.unlink();
  chunk.has_user_ = true;
  return &chunk;
}

Mapping* Gpu::map(const Peer& owner, const gpu::SharedAllocation& allocation) {
  Mapping* found = nullptr;
  for (Releasable& each : mappings_) {
    auto& mapping = static_cast<Mapping&>(each);
    const gpu::SharedAllocation& earlier = mapping.allocation_;
    const bool is_owners = &mapping.owner_ == &owner;
    // An allocation whose addresses have gone to another has been freed.
    const bool overlaps = earlier.address < allocation.address + allocation.bytes &&
                          allocation.address < earlier.address + earlier.bytes;
    if (is_owners && earlier.id == allocation.id) {
      found = &mapping;
    } else if (mapping.users == 0 &&
               ((is_owners && overlaps) || mapping_count_ > Tuning::gpu_mappings)) {
      --mapping_count_;
      releaser_.release(mapping);
    }
  }
  if (!found) {
    found = new (std::nothrow) Mapping(*this, owner, allocation);
    if (!found) return nullptr;
    ++mapping_count_;
  }
  found->unlink();
  mappings_.push_back(*found);
  if (!found->base) return nullptr;  // It is tried again once this entry has expired.
  found->idle_checks_ = 0;
  return found;
}

Result<gpu::Event> Gpu::record(gpu::Stream stream) {
  will_wake_[static_cast<int>(stream)] = false;
  return device->record(stream);
}

Result<bool> Gpu::has_passed(gpu::Stream stream, gpu::Event event) {
  Result<bool> passed = device->has_passed(event);
  if (!passed || *passed) {
    note_activity();
  } else if ((this_thread.is_service || engine().waits.program_sleeps()) &&
             !std::exchange(will_wake_[static_cast<int>(stream)], true)) {
    device->notify(stream, [](void*) { request_progress(); });
  }
  return passed;
}

void Gpu::release_unused() {
  for (BorrowedList<Releasable>& free : free_chunks_) {
    int surplus = -2 * Tuning::gpu_chunks_ahead;
    for ([[maybe_unused]] const Releasable& each : free) ++surplus;
    for (Releasable& each : free) {
      const bool has_expired = ++static_cast<Chunk&>(each).idle_checks_ > Tuning::gpu_idle_checks;
      if (has_expired && surplus-- > 0) releaser_.release(each);
    }
  }
  for (Releasable& each : mappings_) {
    auto& mapping = static_cast<Mapping&>(each);
    if (mapping.users > 0) continue;
    if (++mapping.idle_checks_ > Tuning::gpu_idle_checks || !mapping.owner_.alive()) {
      BULKHEAD_TRACE(gpu, "letting go of allocation %" PRIu64 " of rank %u", mapping.allocation_.id,
                     mapping.owner_.name.rank);
      --mapping_count_;
      releaser_.release(mapping);
    }
  }
}

Gpus::~Gpus() {
  releaser_.finish();
  while (!gpus_.empty()) delete &gpus_.pop_front();
}

Result<Gpu*> Gpus::for_memory(const void* address) {
  if (is_stopped_) return Status{MPIX_ERR_GPU};
  Result<gpu::Context> context = gpu::driver()->context_for(address);
  BULKHEAD_TRY(context.status());
  if (!*context) return nullptr;
  for (Gpu& known : gpus_) {
    if (known.context == *context && known.device->exists()) return &known;
  }
  auto device = gpu::driver()->open(*context);
  BULKHEAD_TRY(device.status());
  auto* made = new (std::nothrow) Gpu(*context, std::move(*device), releaser_);
  if (!made) return Status{MPI_ERR_NO_MEM};
  BULKHEAD_TRACE(gpu, "made streams in context %p", static_cast<void*>(*context));
  gpus_.push_back(*made);
  observe();
  return made;
}

void Gpus::stop() {
  is_stopped_ = true;
  for (Gpu& each : gpus_) {
    if (each.device->exists()) each.device->synchronize();
  }
}

void Gpus::on_check(Nanoseconds now) {
  if (now - checked_at_ < long_sleep / 2) return;
  checked_at_ = now;
  for (Gpu& each : gpus_) each.release_unused();
}

}  // namespace bulkhead::staging
