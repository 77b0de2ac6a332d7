// shmem_malloc and its kin. They synchronise by agreement, so they go on working after a death.
#include "core/base/memory.hpp"
#include "core/remote/memory_budget.hpp"
#include "shmem/errors.hpp"

namespace bulkhead::shmem {
namespace {

// Whether all living PEs are content. The flag also carries a digest of the arguments, straight
// and inverted, whose AND shows any difference between PEs.
bool all_content(Call call, State& state, bool content, Count block, std::size_t bytes) {
  constexpr int digest_bits = 15;
  constexpr int mask = (1 << digest_bits) - 1;
  const auto digest =
      static_cast<int>((block * 0x9e3779b97f4a7c15ULL + bytes) * 0xff51afd7ed558ccdULL >> 49);
  const int check = digest << digest_bits | (~digest & mask);
  const int flag = agree_among_living(state, check << 1 | content);
  if (flag >> 1 != check)
    reject(call, "the PEs did not all make this call with the same arguments");
  return flag & 1;
}

// What a dead PE did not get is no reason to refuse the living their memory.
void complete_before_barrier(State& state) {
  const ReserveScope reserve;
  (void)complete_accesses(state);
}

// Collective. Gives false on all PEs if one lacks the memory.
bool claim(Call call, State& state, Count block, std::size_t bytes, bool zeroed) {
  if (block == Heap::no_room) return all_content(call, state, false, block, bytes);
  const Count end = block + static_cast<Count>(bytes);
  // All ask the machine before any takes its share.
  if (end > state.heap_checked) {
    const Count growth = state.heap.backing_for(end) - state.heap_checked;
    const bool fits = growth <= remote::available_memory() / state.pes_on_machine;
    if (!all_content(call, state, fits, block, bytes)) return false;
    state.heap_checked = state.heap.backing_for(end);
  }
  const bool ready = attempt(call, [&] { return state.heap.prepare(end); }).ok();
  if (ready && zeroed) std::memset(state.heap.base() + block, 0, bytes);
  if (!all_content(call, state, ready, block, bytes)) return false;
  state.heap.record(block, static_cast<Count>(bytes));
  return true;
}

void* new_block(Call call, State& state, std::size_t bytes, std::size_t alignment, bool zeroed) {
  if (bytes == 0) return nullptr;
  const EngineLock lock;
  this_thread.call = call.name;
  complete_before_barrier(state);
  const Count block = state.heap.find_room(bytes, alignment);
  return claim(call, state, block, bytes, zeroed) ? state.heap.base() + block : nullptr;
}

}  // namespace

void* allocate(Call call, size_t bytes, size_t alignment) {
  return new_block(call, enter(call), bytes, alignment, false);
}

void* allocate_zeroed(Call call, size_t count, size_t size) {
  return new_block(call, enter(call), product(count, size), 1, true);
}

void* reallocate(Call call, void* block, size_t bytes) {
  State& state = enter(call);
  if (!block) return new_block(call, state, bytes, 1, false);
  const EngineLock lock;
  this_thread.call = call.name;
  Heap& heap = state.heap;
  const Count old = reinterpret_cast<Count>(block) - reinterpret_cast<Count>(heap.base());
  const Count old_bytes = heap.size_of(old);
  if (old_bytes == 0) reject(call, "%p is not a block of the symmetric heap", block);
  complete_before_barrier(state);
  if (bytes == 0) {
    all_content(call, state, true, old, 0);
    heap.record(old, 0);
    return nullptr;
  }
  const Count moved = heap.can_resize(old, bytes) ? old : heap.find_room(bytes, 1);
  if (!claim(call, state, moved, bytes, false)) return nullptr;
  if (moved != old) {
    std::memcpy(heap.base() + moved, block, old_bytes);
    heap.record(old, 0);
    all_content(call, state, true, moved, bytes);
  }
  return heap.base() + moved;
}

}  // namespace bulkhead::shmem
