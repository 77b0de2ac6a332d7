#include "core/remote/shareable.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <map>
#include <vector>

#include "core/base/pages.hpp"
#include "core/engine/neighbours.hpp"

namespace bulkhead::remote {
namespace {

constexpr std::size_t shareable_file_bytes = std::size_t{1} << 57;  // Past every address.
// Blocks up to the largest class are powers of two, and are used again after they are freed.
constexpr std::size_t smallest_class = 64;
constexpr std::size_t largest_class = std::size_t{1} << 20;
constexpr std::size_t most_idle_bytes = std::size_t{8} << 20;

// There an untouched shared page is not reserved as a private one is, and could raise SIGBUS.
bool overcommit_is_strict() {
  char mode = '0';
  const int file = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool strict = read(file, &mode, 1) == 1 && mode == '2';
  close(file);
  return strict;
}

class ShareableHeap {
 public:
  ShareableHeap() {
    if (overcommit_is_strict()) return;
    auto made = SharedSegment::create(shareable_file_bytes, SharedSegment::Mapping::none);
    if (made) file_ = std::move(*made);
  }

  const SharedSegment::Ticket& ticket() const { return file_.ticket(); }

  std::byte* allocate(std::size_t bytes) {
    if (bytes > largest_class) return map_pages(bytes);
    const std::size_t size = class_of(bytes);
    SizeClass& blocks = classes_[std::countr_zero(size)];
    if (blocks.idle.empty()) {
      const std::size_t slab = std::max(size, page_bytes());
      // So that freeing never allocates.
      blocks.idle.reserve(std::bit_ceil(blocks.count + slab / size));
      std::byte* const pages = map_pages(slab);
      if (!pages) return nullptr;
      for (std::size_t at = slab; at > 0; at -= size) blocks.idle.push_back(pages + at - size);
      blocks.count += slab / size;
      idle_bytes_ += slab;
    }
    std::byte* const block = blocks.idle.back();
    blocks.idle.pop_back();
    idle_bytes_ -= size;
    return block;
  }

  void free(std::byte* block, std::size_t bytes) {
    if (bytes > largest_class) return unmap_pages(block, bytes);
    const std::size_t size = class_of(bytes);
    SizeClass& blocks = classes_[std::countr_zero(size)];
    if (size >= page_bytes() && idle_bytes_ + size > most_idle_bytes) {
      --blocks.count;
      return unmap_pages(block, size);
    }
    blocks.idle.push_back(block);
    idle_bytes_ += size;
  }

  bool contains(std::uintptr_t address, std::size_t bytes) const {
    auto after = mappings_.upper_bound(address);
    if (after == mappings_.begin()) return false;
    const auto& [start, size] = *--after;
    return bytes <= size && address - start <= size - bytes;
  }

 private:
  struct SizeClass {
    std::vector<std::byte*> idle;
    std::size_t count = 0;
  };

  static std::size_t class_of(std::size_t bytes) {
    return std::bit_ceil(std::max(bytes, smallest_class));
  }

  std::byte* map_pages(std::size_t bytes) {
    auto entry = decltype(mappings_){{0, bytes}}.extract(0);
    // The private mapping picks the address, and is refused if the size is absurd.
    constexpr int access = PROT_READ | PROT_WRITE;
    void* const pages = mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    if (mmap(pages, bytes, access, MAP_SHARED | MAP_FIXED, ticket().descriptor,
             reinterpret_cast<off_t>(pages)) == MAP_FAILED) {
      munmap(pages, bytes);
      return nullptr;
    }
    entry.key() = reinterpret_cast<std::uintptr_t>(pages);
    mappings_.insert(std::move(entry));
    return static_cast<std::byte*>(pages);
  }

  void unmap_pages(std::byte* pages, std::size_t bytes) {
    madvise(pages, bytes, MADV_REMOVE);
    munmap(pages, bytes);
    mappings_.erase(reinterpret_cast<std::uintptr_t>(pages));
  }

  SharedSegment file_;
  std::map<std::uintptr_t, std::size_t> mappings_;
  SizeClass classes_[std::countr_zero(largest_class) + 1];
  std::size_t idle_bytes_ = 0;
};

constinit ShareableHeap* shareable_heap = nullptr;  // Its blocks may outlive the runtime.

}  // namespace

void* allocate_shareable(std::size_t bytes, std::size_t alignment) {
  const auto is_neighbour = [](const Peer* peer) {
    return peer->board_index >= 0 && peer != &self();
  };
  if (!shareable_heap) {
    if (std::none_of(all_peers().begin(), all_peers().end(), is_neighbour) ||
        !shared_memory_allowed()) {
      return nullptr;
    }
    shareable_heap = new ShareableHeap;
  }
  const std::size_t natural = std::min(std::max(bytes, smallest_class), page_bytes());
  if (shareable_heap->ticket().descriptor < 0 || alignment > natural) return nullptr;
  return shareable_heap->allocate(bytes);
}

void free_shareable(void* block, std::size_t bytes) {
  shareable_heap->free(static_cast<std::byte*>(block), bytes);
}

bool is_shareable(const void* address, Count bytes) {
  return shareable_heap && bytes > 0 &&
         shareable_heap->contains(reinterpret_cast<std::uintptr_t>(address), bytes);
}

const SharedSegment::Ticket& shareable_ticket() { return shareable_heap->ticket(); }

std::byte* BorrowedPages::map(const SharedSegment::Ticket& ticket, Count address, Count bytes) {
  if (address < first_ || address + bytes > end_) {
    unmap();
    first_ = address - address % static_cast<Count>(page_bytes());
    end_ = address + bytes;
    if (auto file = SharedSegment::open(ticket, SharedSegment::Mapping::none)) {
      void* const pages = mmap(nullptr, end_ - first_, PROT_READ | PROT_WRITE, MAP_SHARED,
                               file->ticket().descriptor, first_);
      if (pages != MAP_FAILED) pages_ = static_cast<std::byte*>(pages);
    }
    if (pages_) madvise(pages_, end_ - first_, MADV_DONTDUMP);
  }
  return pages_ ? pages_ + (address - first_) : nullptr;
}

void BorrowedPages::unmap() {
  if (pages_) munmap(std::exchange(pages_, nullptr), end_ - first_);
}

}  // namespace bulkhead::remote
