#pragma once

#include <algorithm>

#include "core/datatype/checked.hpp"
#include "core/datatype/datatype.hpp"

namespace bulkhead {

// What `count` > 0 copies of `one` cover, `stride` bytes apart from `displacement` on.
inline Footprint spread(Footprint one, Count displacement, Count count, Count stride,
                        CheckedArithmetic& math) {
  const Count last = math.multiply(count - 1, stride);
  return {math.add(math.add(one.low, displacement), std::min<Count>(last, 0)),
          math.add(math.add(one.high, displacement), std::max<Count>(last, 0))};
}

struct FootprintUnion {
  Footprint all;
  bool empty = true;

  void include(Footprint part) {
    all = empty ? part : Footprint{std::min(all.low, part.low), std::max(all.high, part.high)};
    empty = false;
  }
};

}  // namespace bulkhead
