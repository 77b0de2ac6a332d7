// One word of mapped memory, and its flush. The arguments are the user's, unchecked.
#include "mpi/entry/entry.hpp"
#include "mpi/window/direct.hpp"

namespace bulkhead::api {
namespace {

// Null unless the access is of one word, and needs no bookkeeping.
[[gnu::always_inline]] inline std::byte* word_address(const void* buffer, Count bytes, int rank,
                                                      Count displacement, const Window* win) {
  if (!win || buffer <= MPI_IN_PLACE || (bytes != 8 && bytes != 4)) return nullptr;
  std::byte* address = ready_address(*win, rank, displacement, bytes);
  return address && win->region.members[rank].is_listed ? address : nullptr;
}

enum class Direction : bool { to_target, from_target };

template <Direction direction>
[[gnu::always_inline]] inline bool move_word(void* origin, Count count, MPI_Datatype datatype,
                                             int rank, Count displacement, MPI_Win win) {
  Window* window = find_object<Window>(win);
  const Datatype* type = find_object<Datatype>(datatype);
  if (!type || !type->predefined() || type->extent != type->size ||
      static_cast<std::uint64_t>(count) > 8) {
    return false;
  }
  const Count bytes = count * type->size;
  void* target = word_address(origin, bytes, rank, displacement, window);
  if (!target) return false;
  window->region.flushes.note_another_access(window->region.members[rank], true);
  void* to = direction == Direction::to_target ? target : origin;
  const void* from = direction == Direction::to_target ? origin : target;
  bytes == 8 ? remote::copy_bytes(to, from, 8) : remote::copy_bytes(to, from, 4);
  return true;
}

}  // namespace

[[gnu::always_inline]] inline bool put_word(const void* origin_addr, MPI_Count origin_count,
                                            MPI_Datatype origin_datatype, int target_rank,
                                            MPI_Aint target_disp, MPI_Count target_count,
                                            MPI_Datatype target_datatype, MPI_Win win) {
  return origin_datatype == target_datatype && origin_count == target_count &&
         move_word<Direction::to_target>(const_cast<void*>(origin_addr), origin_count,
                                         origin_datatype, target_rank, target_disp, win);
}

[[gnu::always_inline]] inline bool get_word(void* origin_addr, MPI_Count origin_count,
                                            MPI_Datatype origin_datatype, int target_rank,
                                            MPI_Aint target_disp, MPI_Count target_count,
                                            MPI_Datatype target_datatype, MPI_Win win) {
  return origin_datatype == target_datatype && origin_count == target_count &&
         move_word<Direction::from_target>(origin_addr, origin_count, origin_datatype, target_rank,
                                           target_disp, win);
}

[[gnu::always_inline]] inline bool add_to_word(const void* origin_addr, void* result_addr,
                                               MPI_Datatype datatype, int target_rank,
                                               MPI_Aint target_disp, MPI_Op op, MPI_Win win) {
  Window* window = find_object<Window>(win);
  const Datatype* type = find_object<Datatype>(datatype);
  // Only a predefined type has a family.
  if (!type || op != MPI_SUM || type->family != Family::c_integer || result_addr <= MPI_IN_PLACE) {
    return false;
  }
  const Count bytes = type->size;
  std::byte* word = word_address(origin_addr, bytes, target_rank, target_disp, window);
  if (!word || (reinterpret_cast<Count>(word) & (bytes - 1)) != 0) return false;
  window->region.flushes.note_another_access(window->region.members[target_rank], false);
  return bytes == 8 ? add_word<std::uint64_t>(word, origin_addr, result_addr)
                    : add_word<std::uint32_t>(word, origin_addr, result_addr);
}

[[gnu::always_inline]] inline bool flush_mapped(int rank, MPI_Win win) {
  Window* window = find_object<Window>(win);
  return window && window->has_member(rank) && window->is_passive() &&
         window->targets[rank].state >= Window::TargetState::open &&
         window->region.members.is_reachable(rank) &&
         window->region.flushes.try_flush_at_once(window->region.members[rank]);
}

}  // namespace bulkhead::api
