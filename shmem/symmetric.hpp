// From a local address and a PE to that PE's memory. Nothing here needs the engine lock.
#pragma once

#include "core/engine/wait.hpp"
#include "shmem/errors.hpp"

namespace bulkhead::shmem {

inline constexpr Count not_symmetric = -1;

inline Count symmetric_offset(const Instance& instance, const void* address, std::size_t bytes) {
  const auto* at = static_cast<const std::byte*>(address);
  const Heap& heap = instance.heap;
  if (lies_within(at, bytes, heap.base(), heap.bytes())) return heap.offset() + (at - heap.base());
  for (const StaticData::Range& range : instance.statics.writable()) {
    if (lies_within(at, bytes, range.address, range.bytes)) {
      return range.offset + (at - range.address);
    }
  }
  return not_symmetric;
}

[[noreturn, gnu::cold]] void reject_address(Call call, const void* address, std::size_t bytes);
[[noreturn, gnu::cold]] void reject_context(Call call, shmem_ctx_t ctx);

inline Count require_symmetric(Call call, const Instance& instance, const void* address,
                               std::size_t bytes) {
  const Count offset = symmetric_offset(instance, address, bytes);
  if (offset == not_symmetric) [[unlikely]]
    reject_address(call, address, bytes);
  return offset;
}

inline void require_aligned(Call call, const void* address, std::size_t size) {
  if (reinterpret_cast<std::uintptr_t>(address) & (size - 1)) [[unlikely]]
    reject(call, "%p is not aligned to its type's %zu bytes", address, size);
}

inline Team& team_of(Call call, const Instance& instance, shmem_ctx_t ctx) {
  const auto index = reinterpret_cast<std::uintptr_t>(ctx);
  Team* team = index < context_limit
                   ? instance.teams.contexts[index].load(std::memory_order_acquire)
                   : nullptr;
  if (!team) [[unlikely]]
    reject_context(call, ctx);
  return *team;
}

// The PE that an access goes to.
class Destination {
 public:
  Destination(Call call, const Instance& instance, shmem_ctx_t ctx, int team_pe)
      : instance_(instance) {
    const Team& team = team_of(call, instance, ctx);
    if (static_cast<std::size_t>(team_pe) >= team.world_pes.size()) [[unlikely]] {
      reject(call, "PE %d is out of range: the team has %zu PEs", team_pe, team.world_pes.size());
    }
    team_ = team.handle;
    pe_ = team.world_pes[team_pe];
    memory_ = instance.mapped[pe_].load(std::memory_order_relaxed);
  }

  shmem_team_t team() const { return team_; }
  int pe() const { return pe_; }
  // If not, it is reached by message, or is dead.
  bool is_mapped() const { return memory_ != nullptr; }
  // After a load. If not, the PE has died meanwhile, and the load may have met the empty pages that
  // take the place of its memory.
  bool is_still_mapped() const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return instance_.mapped[pe_].load(std::memory_order_relaxed) != nullptr;
  }
  std::byte* translate(const void* address, Count offset) const {
    return pe_ == instance_.me ? static_cast<std::byte*>(const_cast<void*>(address))
                               : memory_ + offset;
  }

  // After a store. A waiting thread raises `watchers` long before it sleeps, so this needs no
  // fence.
  void wake_watchers() const {
    if (reinterpret_cast<SymmetricHeader*>(memory_)->watchers.load(std::memory_order_relaxed)) {
      wake_now();
    }
  }

 private:
  void wake_now() const;

  const Instance& instance_;
  shmem_team_t team_;
  int pe_;
  std::byte* memory_;
};

// After a load that a program may be spinning on: lets the PE that it waits for have the core.
void yield_now_and_then();
inline void after_load(const Instance& instance) {
  if (instance.is_oversubscribed) [[unlikely]]
    yield_now_and_then();
}

// For a destination that is not mapped. An error goes to its team's handler.
int access_by_message(Call call, const Destination& to, const remote::Access& access, Mode mode);

// Waits until `done()`, which looks at this PE's memory, or until `FailureState::check` fails.
template <class Done>
Status wait_for_memory(Instance& instance, Done done) {
  Status status;
  ++instance.header->watchers;
  wait_until([&] {
    if (done()) return true;
    status = instance.failures.check();
    return !status.ok();
  });
  --instance.header->watchers;
  return status;
}

}  // namespace bulkhead::shmem
