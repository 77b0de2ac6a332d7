#include "transports/rdma/buffer_pool.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <new>

namespace bulkhead::rdma {
namespace {

constexpr int kept_for_recovery = 64;
constexpr std::size_t slab_head_bytes = 128;

}  // namespace

std::array<char, 80> locked_memory_limit() {
  std::array<char, 80> text{};
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    std::snprintf(text.data(), text.size(), " The limit on locked memory (ulimit -l) is %llu KiB.",
                  static_cast<unsigned long long>(limit.rlim_cur / 1024));
  }
  return text;
}

Status BufferPool::open() {
  for (SizeClass& sizes : classes_) {
    if (sizes.first_count == 0 || grow(sizes, sizes.first_count)) continue;
    return fail(MPI_ERR_NO_MEM, "The first buffers for %s cannot be pinned.%s", device_.traits.name,
                locked_memory_limit().data());
  }
  return {};
}

void BufferPool::deregister() {
  for (Slab& slab : slabs_) slab.registration = {};
}

BufferPool::~BufferPool() {
  for (SizeClass& sizes : classes_) {
    while (!sizes.free.empty()) sizes.free.pop_front();
  }
  while (!slabs_.empty()) {
    Slab& slab = slabs_.pop_front();
    const std::size_t bytes = slab.bytes;
    slab.~Slab();
    munmap(&slab, bytes);
  }
}

bool BufferPool::grow(SizeClass& sizes, std::size_t count) {
  static_assert(sizeof(Slab) <= slab_head_bytes);
  const std::size_t bytes = slab_head_bytes + count * sizes.stride();
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return false;
  // On an older kernel a fork would leave the device with the child's copy of the pages.
  madvise(mapped, bytes, MADV_DONTFORK);
  auto* start = static_cast<std::byte*>(mapped);
  Registration registration = device_.register_memory({start, bytes}, Use::source_and_target);
  if (!registration) {
    munmap(mapped, bytes);
    return false;
  }
  while (sizes.fresh_count > 0) sizes.free.push_back(make_fresh(sizes));
  sizes.fresh = start + slab_head_bytes;
  sizes.fresh_count = static_cast<int>(count);
  sizes.descriptor = registration.descriptor();
  sizes.available += static_cast<int>(count);
  auto* slab = ::new (mapped) Slab;
  slab->bytes = bytes;
  slab->registration = std::move(registration);
  slabs_.push_back(*slab);
  total_bytes_ += bytes;
  return true;
}

Operation& BufferPool::make_fresh(SizeClass& sizes) {
  auto* operation = ::new (sizes.fresh) Operation;
  operation->own_descriptor = sizes.descriptor;
  sizes.fresh += sizes.stride();
  --sizes.fresh_count;
  return *operation;
}

bool BufferPool::has_one(SizeClass& sizes, Lane lane) {
  const int kept = lane == Lane::data && &sizes == classes_.data() ? kept_for_recovery : 0;
  if (sizes.available > kept) return true;
  const bool may_wait = total_bytes_ >= Tuning::rdma_pool_bytes && busy_count > 0;
  if (!may_grow_ || (may_wait && lane == Lane::data)) return false;
  may_grow_ = grow(sizes, std::max<std::size_t>(Tuning::rdma_slab_bytes / sizes.stride(), 2));
  return may_grow_;
}

Operation* BufferPool::take(Operation::Kind kind, Lane lane, std::size_t bytes) {
  for (std::size_t index = 0; index < classes_.size(); ++index) {
    SizeClass& sizes = classes_[index];
    if (bytes > sizes.capacity || !has_one(sizes, lane)) continue;
    --sizes.available;
    Operation& used = sizes.free.empty() ? make_fresh(sizes) : sizes.free.pop_front();
    void* const descriptor = used.own_descriptor;
    used.~Operation();
    auto* operation = ::new (&used) Operation;
    operation->kind = kind;
    operation->lane = lane;
    operation->size_class = static_cast<std::uint8_t>(index);
    operation->descriptor = operation->own_descriptor = descriptor;
    operation->bytes = {operation->own_buffer(), 0};
    return operation;
  }
  return nullptr;
}

void BufferPool::give_back(Operation& operation) {
  SizeClass& sizes = classes_[operation.size_class];
  operation.unlink();
  operation.user_buffer = {};
  // At the front, since it is in the cache.
  BorrowedList<Operation> rest;
  rest.take_all(sizes.free);
  sizes.free.push_back(operation);
  sizes.free.take_all(rest);
  ++sizes.available;
}

}  // namespace bulkhead::rdma
