#pragma once

#include "core/base/status.hpp"

namespace bulkhead {

// Arithmetic that remembers whether any step overflowed, so that one test follows many steps.
class CheckedArithmetic {
 public:
  Count add(Count a, Count b) {
    overflowed_ |= __builtin_add_overflow(a, b, &a);
    return a;
  }
  Count subtract(Count a, Count b) {
    overflowed_ |= __builtin_sub_overflow(a, b, &a);
    return a;
  }
  Count multiply(Count a, Count b) {
    overflowed_ |= __builtin_mul_overflow(a, b, &a);
    return a;
  }
  bool overflowed() const { return overflowed_; }

 private:
  bool overflowed_ = false;
};

}  // namespace bulkhead
