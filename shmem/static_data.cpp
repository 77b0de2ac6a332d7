#include "shmem/static_data.hpp"

#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "core/base/pages.hpp"

namespace bulkhead::shmem {
namespace {

// Into zeroed memory, so pages of zeros stay untouched. A sanitizer has poisoned the gaps
// between variables, which rules out `memcpy`.
[[gnu::no_sanitize("address", "thread")]] void copy_variables(std::byte* to, const std::byte* from,
                                                              Count bytes) {
  auto* out = reinterpret_cast<std::uint64_t*>(to);
  const auto* in = reinterpret_cast<const volatile std::uint64_t*>(from);
  for (Count index = 0; index < bytes / 8; ++index) {
    if (const std::uint64_t word = in[index]) out[index] = word;
  }
}

struct SharedRange {
  std::byte* address;
  Count bytes;
  void* copy_for_child;
};
constinit std::vector<SharedRange> shared_ranges;
pthread_mutex_t forking = PTHREAD_MUTEX_INITIALIZER;

// The copy is taken before the fork, since afterwards the parent may go on writing.
void copy_before_fork() {
  pthread_mutex_lock(&forking);
  for (SharedRange& range : shared_ranges) {
    range.copy_for_child =
        mmap(nullptr, range.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (range.copy_for_child == MAP_FAILED) continue;
    copy_variables(static_cast<std::byte*>(range.copy_for_child), range.address, range.bytes);
  }
}

void drop_copy_in_parent() {
  for (const SharedRange& range : shared_ranges) {
    if (range.copy_for_child != MAP_FAILED) munmap(range.copy_for_child, range.bytes);
  }
  pthread_mutex_unlock(&forking);
}

void adopt_copy_in_child() {
  for (const SharedRange& range : shared_ranges) {
    if (range.copy_for_child != MAP_FAILED &&
        mremap(range.copy_for_child, range.bytes, range.bytes, MREMAP_MAYMOVE | MREMAP_FIXED,
               range.address) != MAP_FAILED) {
      continue;
    }
    // Going on would corrupt the parent.
    constexpr char text[] = "bulkhead: no memory for a forked child's copy of the static data\n";
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text, sizeof text - 1);
    _exit(1);
  }
  shared_ranges.clear();
  pthread_mutex_unlock(&forking);
}

// Before the program's own handlers: so the copy is taken after theirs have prepared, and is the
// child's by the time that theirs run there.
bool watches_forks = false;
[[gnu::constructor]] void watch_forks() {
  watches_forks = pthread_atfork(copy_before_fork, drop_copy_in_parent, adopt_copy_in_child) == 0;
}

dl_phdr_info describe_executable() {
  dl_phdr_info executable{};
  dl_iterate_phdr(
      [](dl_phdr_info* first, std::size_t /*size*/, void* out) {
        *static_cast<dl_phdr_info*>(out) = *first;
        return 1;
      },
      &executable);
  return executable;
}

}  // namespace

Count StaticData::find(Count offset) {
  const std::uintptr_t page = page_bytes();
  const dl_phdr_info executable = describe_executable();
  const std::span headers(executable.dlpi_phdr, executable.dlpi_phnum);
  const auto range_of = [&](std::uintptr_t start, std::uintptr_t end) {
    return Range{reinterpret_cast<std::byte*>(start), static_cast<Count>(end - start), offset};
  };
  // The loader has made the pages below this read-only, or an earlier range has them.
  std::uintptr_t taken = 0;
  for (const auto& header : headers) {
    if (header.p_type != PT_GNU_RELRO) continue;
    taken = (executable.dlpi_addr + header.p_vaddr + header.p_memsz) / page * page;
  }
  for (const auto& header : headers) {
    if (header.p_type != PT_LOAD) continue;
    const std::uintptr_t first = executable.dlpi_addr + header.p_vaddr;
    if (!(header.p_flags & PF_W)) {
      constant_.push_back(range_of(first, first + header.p_memsz));
      continue;
    }
    const std::uintptr_t start = std::max(first / page * page, taken);
    const std::uintptr_t end = (first + header.p_memsz + page - 1) / page * page;
    if (end <= start) continue;
    if (!writable_.empty() &&
        writable_.back().address + writable_.back().bytes == range_of(start, end).address) {
      writable_.back().bytes += static_cast<Count>(end - start);
    } else {
      writable_.push_back(range_of(start, end));
    }
    offset += static_cast<Count>(end - start);
    taken = end;
  }
  return offset;
}

bool StaticData::is_constant(const void* address, std::size_t bytes) const {
  return std::any_of(constant_.begin(), constant_.end(), [&](const Range& range) {
    return lies_within(address, bytes, range.address, range.bytes);
  });
}

Status StaticData::share(const remote::Region& region) const {
  shared_ranges.reserve(writable_.size());
  if (!watches_forks) return fail(MPI_ERR_NO_MEM, "memory is exhausted");
  for (const Range& range : writable_) {
    BULKHEAD_TRY(region.back(range.offset, range.bytes));
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    copy_variables(region.own_memory() + range.offset, range.address, range.bytes);
    const Status mapped = region.map_over(range.address, range.offset, range.bytes);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    BULKHEAD_TRY(mapped);
    shared_ranges.push_back({range.address, range.bytes, nullptr});
  }
  return {};
}

}  // namespace bulkhead::shmem
