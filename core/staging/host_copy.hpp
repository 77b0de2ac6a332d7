// For calls that work on host memory, and may wait.
#pragma once

#include <memory>

#include "core/datatype/datatype.hpp"

namespace bulkhead {

namespace staging {
Status copy_and_wait(const Data& from, const Data& to, Count bytes);
}

// `copy_data` for any kind of memory. Errors have their cause.
inline Status copy_any_memory(const Data& from, const Data& to, Count bytes) {
  if (from.on_gpu || to.on_gpu) [[unlikely]]
    return staging::copy_and_wait(from, to, bytes);
  copy_data(from, to, bytes);
  return {};
}

// Host memory that stands in for a program's buffer. For one in host memory, it is that buffer.
// The constructors may throw.
class HostCopy {
 public:
  // In packed form.
  explicit HostCopy(const Data& original);
  // With the datatype's layout, for code that needs that.
  HostCopy(const void* base, Count count, Datatype& type);

  const Data& data() const { return copy_; }
  void* base() const { return base_; }  // For the second form.

  // Fills the copy from the original, or the original from the first `bytes` of the copy.
  Status fetch() const {
    return original_.on_gpu ? copy_any_memory(original_, copy_, copy_.bytes) : Status{};
  }
  Status store(Count bytes) const {
    return original_.on_gpu ? copy_any_memory(copy_, original_, bytes) : Status{};
  }

 private:
  const Data original_;
  Data copy_ = original_;
  void* base_ = nullptr;
  Ref<Datatype> layout_;
  std::unique_ptr<std::byte[]> memory_;
};

}  // namespace bulkhead
