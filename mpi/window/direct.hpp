// The commonest accesses to mapped memory, in as few instructions as they can take.
#pragma once

#include "mpi/window/window.hpp"

namespace bulkhead {

// The target's side of a call, as the user gave it.
struct TargetBuffer {
  Window& win;
  int rank;
  Count displacement;
  Count count;
  Datatype& type;
};

// Where so many bytes lie in mapped memory, if nothing stands in the way of accessing them now.
// Otherwise null, and the general path finds out what does.
[[gnu::always_inline]] inline std::byte* ready_address(const Window& win, int rank,
                                                       Count displacement, Count bytes) {
  if (!win.has_member(rank)) return nullptr;
  const Window::Target& member = win.targets[rank];
  std::byte* memory = win.region.members[rank].memory;
  Count offset = 0;
  const bool ready = (member.state >= Window::TargetState::open || win.is_in_used_fence()) &&
                     memory && !__builtin_mul_overflow(displacement, member.unit, &offset) &&
                     offset >= 0 && offset <= member.bytes - bytes &&
                     win.region.members.is_reachable(rank);
  return ready ? memory + offset : nullptr;
}

// The usual put or get has the same elements, in a row, on both sides.
[[gnu::always_inline]] inline std::byte* ready_address(const TargetBuffer& target, Count count,
                                                       const Datatype& type) {
  const bool plain = &type == &target.type && count == target.count && count > 0 && type.gapless &&
                     type.extent == type.size && type.true_lower_bound == 0 && !gpu::driver();
  return plain ? ready_address(target.win, target.rank, target.displacement, count * type.size)
               : nullptr;
}

template <class Word>
bool add_word(std::byte* address, const void* operand, void* old) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(Word) != 0) return false;
  Word word;
  std::memcpy(&word, operand, sizeof word);
  word = __atomic_fetch_add(reinterpret_cast<Word*>(address), word, __ATOMIC_SEQ_CST);
  std::memcpy(old, &word, sizeof word);
  return true;
}

// The usual fetch-and-op adds to an integer. False if it has done nothing.
[[gnu::always_inline]] inline bool try_fetch_add(const void* operand, void* old,
                                                 const TargetBuffer& target, const Operation& op) {
  const Datatype& type = target.type;
  if (op.code != Operation::Code::sum || !type.predefined() || type.family != Family::c_integer ||
      operand <= MPI_IN_PLACE || old <= MPI_IN_PLACE || gpu::driver()) {
    return false;
  }
  std::byte* address = ready_address(target.win, target.rank, target.displacement, type.size);
  if (!address) return false;
  return type.size == 8 ? add_word<std::uint64_t>(address, operand, old)
                        : type.size == 4 && add_word<std::uint32_t>(address, operand, old);
}

}  // namespace bulkhead
