// A vector whose first few items need no allocation. It stays where it was made.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

namespace bulkhead {

// `T` must be cheap to construct. Adding may throw, and then changes nothing.
template <class T, std::size_t inline_count>
class SmallVector {
 public:
  SmallVector() = default;
  SmallVector(const SmallVector&) = delete;
  SmallVector& operator=(const SmallVector&) = delete;

  const T* begin() const { return size_ > inline_count ? many_.data() : few_.data(); }
  const T* end() const { return begin() + size_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T& operator[](std::size_t index) const { return begin()[index]; }

  void push_back(T item) {
    if (size_ < inline_count) {
      few_[size_++] = std::move(item);
      return;
    }
    if (size_ == inline_count) {
      many_.reserve(4 * inline_count);
      std::ranges::move(few_, std::back_inserter(many_));
    }
    many_.push_back(std::move(item));
    ++size_;
  }

 private:
  std::size_t size_ = 0;
  std::array<T, inline_count> few_;
  std::vector<T> many_;
};

}  // namespace bulkhead
