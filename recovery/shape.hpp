// How a protected buffer relates to those of the other ranks.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/base/status.hpp"

namespace bulkhead::kit {

// In elements, with the last dimension varying fastest.
struct Box {
  bool operator==(const Box&) const = default;

  Count volume() const;
  // The other has as many dimensions. Nothing if they have no element in common.
  std::optional<Box> overlap(const Box& other) const;
  // Boxes that make up the rest of this one. `inner` lies within it.
  std::vector<Box> without(const Box& inner) const;
  // For each row of `inner`: its place in this box, its place in `inner`, and its length.
  void for_each_row(const Box& inner, const std::function<void(Count, Count, Count)>& visit) const;

  std::vector<Count> starts = {};
  std::vector<Count> lengths = {};
};

struct Shape {
  enum class Kind : std::uint8_t { own, replicated, part };
  static constexpr Count most_dimensions = 32;

  bool operator==(const Shape&) const = default;
  // What is wrong with a part, or null.
  const char* problem() const;

  Kind kind = Kind::own;
  std::vector<Count> sizes = {};  // Of the global array.
  Box box = {};
};

}  // namespace bulkhead::kit
