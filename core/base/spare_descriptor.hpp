#pragma once

#include <fcntl.h>

#include "core/base/descriptor.hpp"

namespace bulkhead {

// Keeps room for one descriptor, for work that must go on when the program has used up the rest.
class SpareDescriptor {
 public:
  // `work` may open one descriptor at a time, and must close it. False if another thread has taken
  // the room, so that it may have failed.
  template <class Work>
  bool lend_to(Work work) {
    held_.close();
    work();
    held_ = hold();
    return static_cast<bool>(held_);
  }

 private:
  static Descriptor hold() {
    return Descriptor::open([] { return open("/", O_PATH | O_CLOEXEC); });
  }

  Descriptor held_ = hold();
};

}  // namespace bulkhead
