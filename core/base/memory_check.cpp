#include "core/base/memory_check.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <iterator>

#include "core/base/clock.hpp"
#include "core/base/pages.hpp"
#include "core/base/resource_limits.hpp"

namespace bulkhead {
namespace {

// Asking the kernel costs more than many an allocation, so its answer is used until it may have run
// out. Threads that race here can only make one another ask too early, or a little late.
constinit struct {
  std::atomic<int> sharers{0};
  std::atomic<Count> bytes{0};
  std::atomic<Nanoseconds> measured_at{0};
} allowance;

// As fast as a machine's processes are taken to fill memory unseen.
constexpr Count bytes_filled_per_nanosecond = 16;
// A call may allocate so many blocks before it touches the first.
constexpr Count untouched_blocks = 4;
constexpr Count smallest_step = Count{256} << 10;

Count measure_allowance() {
  // For small blocks, page tables, and the steps that other processes are in the middle of.
  const Count margin = (Count{2} << 20) + allowance.sharers * smallest_step;
  const Count room = available_memory() - margin;
  allowance.measured_at = monotonic_now();
  allowance.bytes = room;
  return room;
}

bool take_from_allowance(Count bytes) {
  const Count left = allowance.bytes -= bytes;
  return left / bytes_filled_per_nanosecond > monotonic_now() - allowance.measured_at;
}

// The heap gives out memory again that is already paid for.
Count bytes_without_pages(std::byte* start, Count bytes) {
  const auto page = static_cast<Count>(page_bytes());
  std::byte* const end = start + bytes;
  Count missing = 0;
  unsigned char has_page[1024];
  for (start -= reinterpret_cast<std::uintptr_t>(start) % page; start < end;) {
    const Count pages = std::min<Count>((end - start + page - 1) / page, std::ssize(has_page));
    if (mincore(start, pages * page, has_page) != 0) return bytes;
    missing += std::count_if(has_page, has_page + pages, [](int bits) { return (bits & 1) == 0; });
    start += pages * page;
  }
  return missing * page;
}

// In steps so small that all sharers together can take one.
bool fill_while_there_is_room(std::byte* start, Count bytes, Count room) {
  const auto page = static_cast<Count>(page_bytes());
  Count missing = bytes_without_pages(start, bytes);
  for (; missing > 0 && bytes > 0; room = measure_allowance()) {
    if (missing > room) return false;
    const Count step = std::min(std::max(room / 2 / allowance.sharers, smallest_step), bytes);
    missing -= bytes_without_pages(start, step);
    for (Count at = 0; at < step; at += page) *static_cast<volatile std::byte*>(start + at) = {};
    start += step;
    bytes -= step;
  }
  return true;
}

}  // namespace

void check_large_allocations(int sharers) { allowance.sharers = sharers; }

bool large_block_fits(void* block, std::size_t bytes) noexcept {
  if (allowance.sharers == 0) return true;
  const auto size = static_cast<Count>(bytes);
  const Count at_worst = std::min(size, Count{1} << 44) * allowance.sharers * untouched_blocks;
  if (take_from_allowance(at_worst)) return true;
  const Count room = measure_allowance();
  if (at_worst > room) return fill_while_there_is_room(static_cast<std::byte*>(block), size, room);
  allowance.bytes -= at_worst;
  return true;
}

}  // namespace bulkhead
