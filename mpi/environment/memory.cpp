// MPI_Alloc_mem and MPI_Free_mem.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <unordered_set>

#include "mpi/entry/entry.hpp"
#include "mpi/environment/info.hpp"

namespace bulkhead {
namespace {

std::unordered_set<void*> user_blocks;

std::size_t alignment_from(const Info& hints) {
  constexpr std::size_t cache_line = 64;
  const std::string* text = hints.find("mpi_minimum_memory_alignment");
  const std::size_t asked = text ? std::strtoull(text->c_str(), nullptr, 10) : 0;
  return std::has_single_bit(asked) ? std::max(asked, cache_line) : cache_line;
}

}  // namespace

namespace api {

Status alloc_mem(Count size, const Info& info, void*& baseptr) {
  BULKHEAD_TRY(check_not_negative(size, "size", MPI_ERR_ARG));
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment_from(info), std::max<Count>(size, 1)) != 0) {
    return fail(MPI_ERR_NO_MEM, "there is no room for %ld bytes", size);
  }
  std::unique_ptr<void, void (*)(void*)> block(memory, std::free);
  user_blocks.insert(memory);
  baseptr = block.release();
  return {};
}

Status free_mem(void* base) {
  if (base && user_blocks.erase(base) == 0) {
    return fail(MPI_ERR_BASE, "%p is not from MPI_Alloc_mem, or was already freed", base);
  }
  std::free(base);
  return {};
}

}  // namespace api
}  // namespace bulkhead
