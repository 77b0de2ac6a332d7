// MPI_Dims_create.
#include <algorithm>
#include <array>
#include <vector>

#include "mpi/entry/entry.hpp"

namespace bulkhead::api {
namespace {

// Finds the falling list of factors whose first and last differ least; among those, the one whose
// small factors are largest.
class EvenFactors {
 public:
  static constexpr int most = 31;  // No int has as many prime factors, so further ones are 1.

  EvenFactors(int product, int count) : count_(std::min(count, most)) {
    for (int divisor = 1; divisor <= product / divisor; ++divisor) {
      if (product % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != product / divisor) divisors_.push_back(product / divisor);
    }
    std::sort(divisors_.begin(), divisors_.end());
    search(0, product, product);
  }

  int operator[](int index) const { return index < count_ ? best_[index] : 1; }

 private:
  // Saturates above any int.
  static Count power(Count base, int exponent) {
    Count result = 1;
    for (; exponent > 0 && result <= INT_MAX; --exponent) result *= base;
    return result;
  }

  void search(int place, int last, int rest) {
    if (place == count_) {
      const Count spread = current_[0] - last;
      if (spread < best_spread_ ||
          std::lexicographical_compare(best_.rbegin(), best_.rend(), current_.rbegin(),
                                       current_.rend())) {
        best_ = current_;
        best_spread_ = spread;
      }
      return;
    }
    const int later = count_ - place - 1;
    for (const int factor : divisors_) {
      if (factor > rest || factor > last) break;
      if (rest % factor != 0 || power(factor, later + 1) < rest) continue;
      current_[place] = factor;
      const Count least_useful = std::max<Count>(current_[0] - best_spread_, 1);
      if (factor < least_useful) continue;
      if (power(least_useful, later) > rest / factor) break;
      search(place + 1, factor, rest / factor);
    }
  }

  int count_;
  std::vector<int> divisors_;
  std::array<int, most> current_{};
  std::array<int, most> best_{};
  Count best_spread_ = INT_MAX;
};

}  // namespace

Status dims_create(int nnodes, int ndims, std::span<int> given) {
  BULKHEAD_TRY(check_not_negative(ndims, "ndims", MPI_ERR_DIMS));
  BULKHEAD_TRY(check_array(given.data(), ndims, "dims"));
  if (nnodes < 1) return fail(MPI_ERR_ARG, "nnodes is %d, and must be positive", nnodes);
  const std::span<int> dims(given.data(), ndims);
  int rest = nnodes;
  int open = 0;
  for (const int length : dims) {
    if (length < 0 || (length > 0 && rest % length != 0)) {
      return fail(MPI_ERR_DIMS, "a dimension of %d does not fit %d nodes", length, nnodes);
    }
    rest /= std::max(length, 1);
    open += length == 0;
  }
  if (open == 0) {
    return rest == 1 ? Status{} : fail(MPI_ERR_DIMS, "the product of dims is not %d", nnodes);
  }
  const EvenFactors factors(rest, open);
  int next = 0;
  for (int& length : dims) {
    if (length == 0) length = factors[next++];
  }
  return {};
}

}  // namespace bulkhead::api
