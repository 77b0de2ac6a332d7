// Stands in for core/node/segment.cpp and core/base/shared_segment.cpp. The processes of a
// simulated node share ordinary memory, and the collectives use it as they do the real segment.
#include "core/node/segment.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "tests/simulation/engine/job.hpp"

namespace bulkhead {
namespace {

constexpr std::size_t slots_offset = 128;
constexpr std::size_t heaps_offset = 16 << 10;
constexpr std::size_t heap_bytes_a_rank = 4 << 20;
static_assert(slots_offset + sim::most_ranks * sizeof(RankSlot) <= heaps_offset);

}  // namespace

// All schedules use the same memory for a node.
Result<SharedSegment> SharedSegment::create(std::size_t bytes, Mapping /*mapping*/) {
  static void* bases[sim::most_ranks];
  void*& base = bases[sim::process().node];
  if (!base)
    base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  BULKHEAD_INVARIANT(base != MAP_FAILED);
  SharedSegment segment;
  segment.base_ = static_cast<std::byte*>(base);
  return segment;
}

SharedSegment::SharedSegment(SharedSegment&& other) noexcept : base_(other.base_) {}
SharedSegment::~SharedSegment() = default;
Descriptor::~Descriptor() = default;

Status SharedSegment::back(std::size_t offset, std::size_t bytes) const {
  if (sim::process().is_short_of_memory()) return {MPI_ERR_NO_MEM};
  sim::count(sim::Event::collective_buffer);
  std::memset(base_ + offset, 0, bytes);
  return {};
}

Status NodeSegment::open(Shape shape, const SharedSegment::Ticket* /*ticket*/) {
  memory_ = new SharedSegment(
      std::move(*SharedSegment::create(heaps_offset + sim::most_ranks * heap_bytes_a_rank)));
  size_ = shape.size;
  own_rank_ = shape.own_rank;
  heaps_ = heaps_offset;
  heap_bytes_ = heap_bytes_a_rank;
  cores_ = sim::process().is_oversubscribed ? 1 : size_;
  ranks_beyond_cores_ = size_ - cores_;
  endings_ = reinterpret_cast<std::atomic<std::uint32_t>*>(memory_->base());
  slots_ = reinterpret_cast<RankSlot*>(memory_->base() + slots_offset);
  // The lowest rank runs first.
  if (own_rank_ == 0) std::memset(memory_->base(), 0, slots_offset + size_ * sizeof(RankSlot));
  return {};
}

void NodeSegment::close() {
  delete memory_;
  *this = {};
}

void NodeSegment::kill(int /*rank*/) const { sim::violation("a living rank is killed"); }

// The network tells each process at a time of its own.
void NodeSegment::announce_end(int /*rank*/) const { ++*endings_; }

bool RankSlot::has_died() const { return vanished; }

void RankSlot::wake_sleeper() {
  if (sleeper.exchange(Sleeper::nobody) == Sleeper::program) futex_ring(program_futex);
}

}  // namespace bulkhead
