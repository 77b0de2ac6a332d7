#include "recovery/shape.hpp"

#include <algorithm>
#include <numeric>

namespace bulkhead::kit {

Count Box::volume() const {
  return std::accumulate(lengths.begin(), lengths.end(), Count{1}, std::multiplies());
}

std::optional<Box> Box::overlap(const Box& other) const {
  Box common;
  for (std::size_t axis = 0; axis < starts.size(); ++axis) {
    const Count start = std::max(starts[axis], other.starts[axis]);
    const Count end =
        std::min(starts[axis] + lengths[axis], other.starts[axis] + other.lengths[axis]);
    if (end <= start) return std::nullopt;
    common.starts.push_back(start);
    common.lengths.push_back(end - start);
  }
  return common;
}

// Along each axis in turn, it cuts off what lies before and behind.
std::vector<Box> Box::without(const Box& inner) const {
  std::vector<Box> rest;
  Box left = *this;
  for (std::size_t axis = 0; axis < starts.size(); ++axis) {
    const auto keep = [&](Count start, Count end) {
      left.starts[axis] = start;
      left.lengths[axis] = end - start;
      if (end > start) rest.push_back(left);
    };
    keep(starts[axis], inner.starts[axis]);
    keep(inner.starts[axis] + inner.lengths[axis], starts[axis] + lengths[axis]);
    left.starts[axis] = inner.starts[axis];
    left.lengths[axis] = inner.lengths[axis];
  }
  return rest;
}

void Box::for_each_row(const Box& inner,
                       const std::function<void(Count, Count, Count)>& visit) const {
  const Count row = inner.lengths.back();
  for (Count done = 0, all = inner.volume(); done < all; done += row) {
    Count place = 0;
    Count rest = done;
    Count stride = 1;
    for (std::size_t axis = starts.size(); axis-- > 0;) {
      place += (inner.starts[axis] - starts[axis] + rest % inner.lengths[axis]) * stride;
      rest /= inner.lengths[axis];
      stride *= lengths[axis];
    }
    visit(place, done, row);
  }
}

const char* Shape::problem() const {
  if (sizes.empty() || std::ssize(sizes) > most_dimensions) {
    return "a part must have from 1 to 32 dimensions";
  }
  Count volume = 1;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const Count start = box.starts[axis];
    const Count length = box.lengths[axis];
    if (start < 0 || length < 0 || start > sizes[axis] || length > sizes[axis] - start) {
      return "the part does not lie within the global array. Starts count from 0";
    }
    if (__builtin_mul_overflow(volume, length, &volume)) return "the part is too large";
  }
  return nullptr;
}

}  // namespace bulkhead::kit
