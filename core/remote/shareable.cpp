#include "core/remote/shareable.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <bitset>
#include <map>
#include <vector>

#include "core/base/block_allocator.hpp"
#include "core/base/descriptor.hpp"
#include "core/base/list.hpp"
#include "core/base/pages.hpp"
#include "core/config/settings.hpp"
#include "core/config/tuning.hpp"
#include "core/remote/fork_copy.hpp"

namespace bulkhead::remote {
namespace {

constexpr std::size_t shareable_file_bytes = std::size_t{1} << 57;  // Past every address.
// Blocks up to the largest class are powers of two, and are used again after they are freed.
constexpr std::size_t smallest_class = 64;
constexpr std::size_t largest_class = std::size_t{1} << 20;
// They are cut from slabs, since the kernel allows a process only about 65,000 mappings.
constexpr std::size_t blocks_per_slab = 256;
constexpr std::size_t largest_slab = std::size_t{4} << 20;
constexpr std::size_t most_mappings = 8192;

// Under strict overcommit an untouched shared page is not reserved, as a private one is, so that
// touching it could raise SIGBUS.
bool overcommit_is_strict() {
  char mode = '0';
  const Descriptor file = Descriptor::open(
      [&] { return open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC); });
  return file && read(file.get(), &mode, 1) == 1 && mode == '2';
}

class ShareableHeap {
 public:
  ShareableHeap() {
    if (overcommit_is_strict()) return;
    auto made = SharedSegment::create(shareable_file_bytes, SharedSegment::Mapping::none);
    if (made) file_ = std::move(*made);
  }

  SharedSegment& file() { return file_; }

  std::byte* allocate(std::size_t bytes) {
    if (bytes > largest_class) {
      const Mapping* whole = add_mapping(bytes, 0);
      return whole ? whole->start : nullptr;
    }
    const std::size_t size = class_of(bytes);
    BorrowedList<Mapping>& slabs = slabs_with_room_[std::countr_zero(size)];
    if (slabs.empty()) {
      Mapping* slab =
          add_mapping(std::clamp(size * blocks_per_slab, page_bytes(), largest_slab), size);
      if (!slab) return nullptr;
      slabs.push_back(*slab);
    }
    Mapping& slab = slabs.front();
    const std::size_t offset = slab.blocks.allocate(size).value_or(0);  // It has room.
    if (slab.blocks.is_full()) slab.unlink();
    if (size >= page_bytes() && slab.keeps_pages[offset / size]) {
      slab.keeps_pages[offset / size] = false;
      idle_bytes_ -= size;
    }
    return slab.start + offset;
  }

  void free(std::byte* block, std::size_t bytes) {
    Mapping& slab = std::prev(mappings_.upper_bound(block))->second;
    if (bytes > largest_class) return remove_mapping(slab);
    const std::size_t size = class_of(bytes);
    BorrowedList<Mapping>& slabs = slabs_with_room_[std::countr_zero(size)];
    const std::size_t offset = block - slab.start;
    if (size >= page_bytes() && idle_bytes_ + size <= Tuning::alloc_mem_idle_bytes) {
      slab.keeps_pages[offset / size] = true;
      idle_bytes_ += size;
    } else if (size >= page_bytes()) {
      madvise(block, size, MADV_REMOVE);
    }
    if (slab.blocks.is_full()) slabs.push_back(slab);
    slab.blocks.free(offset);
    // The first stays, so that a loop that allocates and frees maps nothing.
    if (!slab.blocks.is_empty() || &slab == &slabs.front()) return;
    idle_bytes_ -= slab.keeps_pages.count() * size;
    remove_mapping(slab);
  }

  bool contains(const std::byte* address, std::size_t bytes) const {
    const auto after = mappings_.upper_bound(address);
    if (after == mappings_.begin()) return false;
    const Mapping& mapping = std::prev(after)->second;
    return bytes <= mapping.bytes &&
           static_cast<std::size_t>(address - mapping.start) <= mapping.bytes - bytes;
  }

 private:
  // A slab of one class, or one larger block.
  struct Mapping : Listed<Mapping> {
    std::byte* start = nullptr;
    std::size_t bytes = 0;
    std::vector<BlockAllocator::Record> records;
    BlockAllocator blocks;
    // For blocks of whole pages: the free ones that still have theirs, and count in `idle_bytes_`.
    std::bitset<blocks_per_slab> keeps_pages;
  };

  static std::size_t class_of(std::size_t bytes) {
    return std::bit_ceil(std::max(bytes, smallest_class));
  }

  // `block_bytes` is 0 unless it is for a slab.
  Mapping* add_mapping(std::size_t bytes, std::size_t block_bytes) {
    if (mappings_.size() == most_mappings || is_forked_child()) return nullptr;
    std::vector<BlockAllocator::Record> records(block_bytes == 0 ? 0 : bytes / block_bytes);
    // The private mapping picks the address, and is refused if the size is absurd.
    constexpr int access = PROT_READ | PROT_WRITE;
    void* const pages = mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return nullptr;
    auto* const start = static_cast<std::byte*>(pages);
    if (mmap(pages, bytes, access, MAP_SHARED | MAP_FIXED, file_.descriptor(),
             reinterpret_cast<off_t>(pages)) == MAP_FAILED) {
      munmap(pages, bytes);
      return nullptr;
    }
    try {
      Mapping& mapping = mappings_[start];
      mapping.start = start;
      mapping.bytes = bytes;
      mapping.records = std::move(records);
      if (block_bytes != 0) mapping.blocks = BlockAllocator(mapping.records, block_bytes);
      copy_at_fork({start, (bytes + page_bytes() - 1) & ~(page_bytes() - 1), file_.descriptor()});
      return &mapping;
    } catch (const std::bad_alloc&) {
      mappings_.erase(start);
      munmap(pages, bytes);
      throw;
    }
  }

  void remove_mapping(const Mapping& mapping) {
    std::byte* const start = mapping.start;
    stop_copying_at_fork(start);
    madvise(start, mapping.bytes, MADV_REMOVE);
    munmap(start, mapping.bytes);
    mappings_.erase(start);
  }

  SharedSegment file_;
  std::map<const std::byte*, Mapping> mappings_;
  BorrowedList<Mapping> slabs_with_room_[std::countr_zero(largest_class) + 1];
  std::size_t idle_bytes_ = 0;
};

constinit ShareableHeap* shareable_heap = nullptr;  // Its blocks may outlive the runtime.

bool open_shareable_heap() {
  const auto is_neighbour = [](const Peer* peer) {
    return peer->local_rank >= 0 && peer != &self();
  };
  if (!shareable_heap) {
    if (std::none_of(all_peers().begin(), all_peers().end(), is_neighbour) ||
        !settings().allows_shm) {
      return false;
    }
    shareable_heap = new ShareableHeap;
  }
  return shareable_heap->file().descriptor() >= 0;
}

}  // namespace

void* allocate_shareable(std::size_t bytes, std::size_t alignment) {
  const std::size_t natural = std::min(std::max(bytes, smallest_class), page_bytes());
  if (!open_shareable_heap() || alignment > natural) return nullptr;
  return shareable_heap->allocate(bytes);
}

void free_shareable(void* block, std::size_t bytes) {
  shareable_heap->free(static_cast<std::byte*>(block), bytes);
}

bool is_shareable(const void* address, Count bytes) {
  return shareable_heap && bytes > 0 &&
         shareable_heap->contains(static_cast<const std::byte*>(address), bytes);
}

SharedSegment::Ticket offer_shareable() {
  if (!open_shareable_heap() || !shareable_heap->file().offer().ok()) return {};
  return shareable_heap->file().ticket();
}

std::byte* ImportedPages::map(const SharedSegment& file, Count address, Count bytes) {
  if (address < first_ || address + bytes > end_) {
    unmap();
    first_ = address - address % static_cast<Count>(page_bytes());
    end_ = address + bytes;
    void* const pages =
        mmap(nullptr, end_ - first_, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), first_);
    if (pages != MAP_FAILED) pages_ = static_cast<std::byte*>(pages);
    if (pages_) madvise(pages_, end_ - first_, MADV_DONTDUMP);
  }
  return pages_ ? pages_ + (address - first_) : nullptr;
}

void ImportedPages::unmap() {
  if (pages_) munmap(std::exchange(pages_, nullptr), end_ - first_);
}

}  // namespace bulkhead::remote
