// Arguments of another language or binary interface, as the native one takes them. Each converter
// lives for one call, and writes back what the call changed when it is destroyed.
//
// A family `F` has the types `Native` and `Foreign`, and the functions `in` and `out`.
#pragma once

#include <climits>

#include "mpi/foreign/scratch.hpp"

namespace bulkhead::foreign {

enum class Use : bool { writes, updates };

// No call gives this value, so it shows that a call has written nothing.
template <class T>
T untouched() {
  return T(std::intptr_t{INT_MIN});  // NOLINT(performance-no-int-to-ptr)
}

template <class F>
class Cell {
 public:
  Cell(typename F::Foreign* place, Use use)
      : place_(place), value_(place && use == Use::updates ? F::in(*place) : untouched<Native>()) {}
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;
  ~Cell() {
    if (value_ != before_) *place_ = F::out(value_);
  }

  using Native = typename F::Native;
  operator Native*() { return place_ ? &value_ : nullptr; }

 private:
  typename F::Foreign* place_;
  Native value_;
  const Native before_ = value_;
};

template <class F>
class Array : public Scratch<typename F::Native> {
 public:
  using Native = typename F::Native;

  Array(const typename F::Foreign* first, std::int64_t size, Use use)
      : Scratch<Native>(first ? size : 0),
        first_(const_cast<typename F::Foreign*>(first)),
        use_(use) {
    for (std::int64_t index = 0; index < this->size_; ++index) this->items_[index] = before(index);
  }
  ~Array() {
    for (std::int64_t index = 0; index < this->size_; ++index) {
      if (this->items_[index] != before(index)) first_[index] = F::out(this->items_[index]);
    }
  }

  operator Native*() { return first_ ? this->items_ : nullptr; }

 private:
  Native before(std::int64_t index) const {
    return use_ == Use::updates ? F::in(first_[index]) : untouched<Native>();
  }

  typename F::Foreign* first_;
  Use use_;
};

}  // namespace bulkhead::foreign
