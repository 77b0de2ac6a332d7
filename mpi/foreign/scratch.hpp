#pragma once

#include <cstdint>
#include <cstdlib>

namespace bulkhead::foreign {

// Uninitialized room for the converted form of an array; on the stack if it is short.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::int64_t size)
      : size_(size > 0 ? size : 0),
        items_(size <= inline_size ? inline_items_
                                   : static_cast<T*>(reallocarray(nullptr, size, sizeof(T)))) {
    if (!items_) size_ = 0;
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    if (items_ != inline_items_) std::free(items_);
  }

  bool failed() const { return items_ == nullptr; }

 protected:
  static constexpr std::int64_t inline_size = 2048 / sizeof(T);

  std::int64_t size_;
  T* items_;

 private:
  T inline_items_[inline_size];
};

}  // namespace bulkhead::foreign
