// Buffers and statuses in MPICH's binary interface.
#pragma once

#include <cstring>

#include "mpi/foreign/converters.hpp"
#include "mpi/mpich/families.hpp"

namespace bulkhead::mpich {

using foreign::Array;
using foreign::Cell;
using foreign::untouched;
using foreign::Use;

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

// One status that a call only writes: the common case, with no loop and no allocation.
class NewStatus {
 public:
  explicit NewStatus(ForeignStatus* place) : place_(place) {
    status_.MPI_SOURCE = status_.MPI_ERROR = untouched<int>();
  }
  NewStatus(const NewStatus&) = delete;
  NewStatus& operator=(const NewStatus&) = delete;
  [[gnu::always_inline]] ~NewStatus() {
    if (!is_ignored(place_)) status_out(status_, *place_);
  }

  operator MPI_Status*() { return is_ignored(place_) ? nullptr : &status_; }

 private:
  ForeignStatus* place_;
  MPI_Status status_;
};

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
