// Arguments in MPICH's binary interface, as the native one takes them. Each converter lives for
// one call, and writes back what the call changed when it is destroyed.
//
// A family `F` has the types `Native` and `Foreign`, and the functions `in` and `out`.
#pragma once

#include <climits>
#include <cstring>

#include "mpi/foreign/scratch.hpp"
#include "mpi/mpich/families.hpp"

namespace bulkhead::mpich {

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
class Array : public foreign::Scratch<typename F::Native> {
 public:
  using Native = typename F::Native;

  Array(const typename F::Foreign* first, std::int64_t size, Use use)
      : foreign::Scratch<Native>(first ? size : 0),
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

struct Buffer {
  using Native = void*;
  using Foreign = void*;

  // MPI_IN_PLACE and MPI_BUFFER_AUTOMATIC are 1 and 2 here, and -1 and -2 there.
  static void* in(const void* buffer) { return negate_if(buffer, -1, -2); }
  static void* out(const void* buffer) { return negate_if(buffer, 1, 2); }

 private:
  static void* negate_if(const void* buffer, std::intptr_t one, std::intptr_t other) {
    const auto value = reinterpret_cast<std::intptr_t>(buffer);
    return reinterpret_cast<void*>(value == one || value == other ? -value : value);
  }
};

struct ForeignStatus {
  std::uint32_t bytes_low;
  std::uint32_t bytes_high_and_cancelled;
  int source;
  int tag;
  int error;
};

inline bool is_ignored(const ForeignStatus* status) {
  return reinterpret_cast<std::uintptr_t>(status) <= 1;
}

inline MPI_Status status_in(const ForeignStatus& from) {
  MPI_Status status{Rank::in(from.source), Tag::in(from.tag), Error::in(from.error), {}};
  const std::uint64_t bytes =
      std::uint64_t{from.bytes_high_and_cancelled >> 1} << 32 | from.bytes_low;
  std::memcpy(status.MPI_internal, &bytes, sizeof bytes);
  status.MPI_internal[2] = static_cast<int>(from.bytes_high_and_cancelled & 1);
  return status;
}

inline void status_out(const MPI_Status& from, ForeignStatus& to) {
  if (from.MPI_ERROR != untouched<int>()) to.error = Error::out(from.MPI_ERROR);
  if (from.MPI_SOURCE == untouched<int>()) return;
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, from.MPI_internal, sizeof bytes);
  to.bytes_low = static_cast<std::uint32_t>(bytes);
  to.bytes_high_and_cancelled =
      static_cast<std::uint32_t>(bytes >> 32 << 1) | (from.MPI_internal[2] != 0);
  to.source = Rank::out(from.MPI_SOURCE);
  to.tag = Tag::out(from.MPI_TAG);
}

class Statuses : public foreign::Scratch<MPI_Status> {
 public:
  Statuses(const ForeignStatus* first, std::int64_t size, Use use, bool read_only = false)
      : Scratch(is_ignored(first) ? 0 : size),
        first_(const_cast<ForeignStatus*>(first)),
        read_only_(read_only) {
    for (std::int64_t index = 0; index < size_; ++index) {
      if (use == Use::updates) {
        items_[index] = status_in(first[index]);
      } else {
        items_[index].MPI_SOURCE = items_[index].MPI_ERROR = untouched<int>();
      }
    }
  }
  ~Statuses() {
    if (read_only_) return;
    for (std::int64_t index = 0; index < size_; ++index) status_out(items_[index], first_[index]);
  }

  operator MPI_Status*() { return is_ignored(first_) ? nullptr : items_; }

 private:
  ForeignStatus* first_;
  bool read_only_;
};

}  // namespace bulkhead::mpich
