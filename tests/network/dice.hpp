#pragma once

#include <cstdint>
#include <cstdlib>

namespace bulkhead {

// The first of a test's seeds, which the runner picks and prints.
inline std::uint64_t first_seed() {
  const char* text = std::getenv("TEST_SEED");
  return text ? std::strtoull(text, nullptr, 10) : 1;
}

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::int64_t below(std::int64_t limit) {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return static_cast<std::int64_t>((bits ^ bits >> 31) % limit);
  }
  int between(int least, int most) { return least + static_cast<int>(below(most - least + 1)); }
  bool chance(int percent) { return below(100) < percent; }

 private:
  std::uint64_t state_;
};

}  // namespace bulkhead
