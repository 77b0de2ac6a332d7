// Memory that is set aside early, for when the heap has none left. Any thread may use it.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <mutex>
#include <new>

namespace bulkhead {

// Blocks of powers of two, each after a header with its size class.
class Reserve {
 public:
  bool set_aside(std::size_t bytes) {
    if (size_ != 0) return true;
    void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return false;
    base_ = static_cast<std::byte*>(mapped);
    size_.store(bytes, std::memory_order_release);
    return true;
  }

  bool owns(const void* block) const {
    const std::size_t size = size_.load(std::memory_order_acquire);
    return size != 0 && block >= base_ && block < base_ + size;
  }

  void* take(std::size_t bytes) {
    if (bytes >= size_) return nullptr;
    const std::size_t size_class = std::bit_width(bytes + sizeof(Header) - 1);
    const std::lock_guard lock(mutex_);
    Header* header = free_[size_class];
    if (header) {
      free_[size_class] = header->next;
    } else {
      if (used_ + (std::size_t{1} << size_class) > size_) return nullptr;
      header = new (base_ + used_) Header{nullptr, size_class};
      used_ += std::size_t{1} << size_class;
    }
    return header + 1;
  }

  void give_back(void* block) {
    Header* header = static_cast<Header*>(block) - 1;
    const std::lock_guard lock(mutex_);
    header->next = free_[header->size_class];
    free_[header->size_class] = header;
  }

 private:
  struct alignas(16) Header {
    Header* next;
    std::size_t size_class;
  };

  std::mutex mutex_;
  std::byte* base_ = nullptr;
  std::atomic<std::size_t> size_{0};
  std::size_t used_ = 0;
  Header* free_[64] = {};
};

}  // namespace bulkhead
