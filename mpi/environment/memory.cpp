// MPI_Alloc_mem and MPI_Free_mem.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "core/base/memory_check.hpp"
#include "core/remote/shareable.hpp"
#include "mpi/entry/entry.hpp"
#include "mpi/environment/globals.hpp"

namespace bulkhead {
namespace {

std::size_t alignment_from(const Info& hints) {
  constexpr std::size_t cache_line = 64;
  const std::string* text = hints.find("mpi_minimum_memory_alignment");
  const std::size_t asked = text ? std::strtoull(text->c_str(), nullptr, 10) : 0;
  return std::has_single_bit(asked) ? std::max(asked, cache_line) : cache_line;
}

void release_block(void* block, std::size_t bytes, bool is_shareable) {
  if (is_shareable) return remote::free_shareable(block, bytes);
  std::free(block);
}

}  // namespace

namespace api {

Status alloc_mem(Count size, const Info& info, void*& baseptr) {
  BULKHEAD_TRY(check_not_negative(size, "size", MPI_ERR_ARG));
  const std::size_t bytes = std::max<Count>(size, 1);
  const std::size_t alignment = alignment_from(info);
  // The entry comes first, so that nothing can fail once the block exists.
  environment_globals.user_blocks.try_emplace(nullptr);
  auto entry = environment_globals.user_blocks.extract(nullptr);
  // Neighbours can map such a block when it becomes part of a window.
  void* memory = remote::allocate_shareable(bytes, alignment);
  entry.mapped() = {bytes, memory != nullptr};
  if (!memory && posix_memalign(&memory, alignment, bytes) != 0) {
    return fail(MPI_ERR_NO_MEM, "there is no room for %ld bytes", size);
  }
  if (!block_fits(memory, bytes)) {
    release_block(memory, bytes, entry.mapped().shareable);
    return fail(MPI_ERR_NO_MEM,
                "%ld KiB is more than the memory that is left. Ask for less, or raise the job's "
                "memory limit",
                size >> 10);
  }
  baseptr = entry.key() = memory;
  environment_globals.user_blocks.insert(std::move(entry));
  return {};
}

Status free_mem(void* base) {
  if (!base) return {};
  const auto entry = environment_globals.user_blocks.extract(base);
  if (!entry) return fail(MPI_ERR_BASE, "%p is not from MPI_Alloc_mem, or was already freed", base);
  release_block(base, entry.mapped().bytes, entry.mapped().shareable);
  return {};
}

}  // namespace api
}  // namespace bulkhead
