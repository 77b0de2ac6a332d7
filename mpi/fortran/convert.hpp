// Fortran's arguments, as the C functions take them. The conventions are gfortran's: everything by
// reference, the lengths of strings last, and 1 for .TRUE.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstring>

#include "mpi/foreign/converters.hpp"

#pragma GCC visibility push(default)
// The common blocks of the special arguments. Only their addresses count.
extern "C" {
extern int bulkhead_bottom_[], bulkhead_in_place_[], bulkhead_buffer_automatic_[],
    bulkhead_status_ignore_[], bulkhead_statuses_ignore_[], bulkhead_unweighted_[],
    bulkhead_weights_empty_[];
}
#pragma GCC visibility pop

namespace bulkhead::fortran {

using foreign::Array;
using foreign::Cell;
using foreign::Use;

template <class C>
struct Handle {
  using Native = C;
  using Foreign = int;

  static C in(int handle) { return reinterpret_cast<C>(std::intptr_t{handle}); }
  static int out(C handle) { return static_cast<int>(reinterpret_cast<std::intptr_t>(handle)); }
};

// Counted from 1.
struct Index {
  using Native = int;
  using Foreign = int;

  static int in(int index) { return index - 1; }
  static int out(int index) { return index == MPI_UNDEFINED ? index : index + 1; }
};

inline void* buffer_in(void* buffer) {
  if (buffer == bulkhead_bottom_) return MPI_BOTTOM;
  if (buffer == bulkhead_in_place_) return MPI_IN_PLACE;
  return buffer == bulkhead_buffer_automatic_ ? MPI_BUFFER_AUTOMATIC : buffer;
}

inline MPI_Status* status_in(void* status) {
  if (status == bulkhead_status_ignore_ || status == bulkhead_statuses_ignore_) return nullptr;
  return static_cast<MPI_Status*>(status);
}

inline int* weights_in(int* weights) {
  if (weights == bulkhead_unweighted_) return MPI_UNWEIGHTED;
  return weights == bulkhead_weights_empty_ ? MPI_WEIGHTS_EMPTY : weights;
}

class StringIn : public foreign::Scratch<char> {
 public:
  StringIn(const char* text, std::size_t length, bool strip_front)
      : Scratch(static_cast<std::int64_t>(length) + 1) {
    if (failed()) return;
    const char* end = text + length;
    while (end > text && end[-1] == ' ') --end;
    while (strip_front && text < end && *text == ' ') ++text;
    *std::copy(text, end, items_) = '\0';
  }

  operator const char*() const { return items_; }
};

// Padded with blanks, if the call gave a string at all.
class StringOut {
 public:
  StringOut(char* place, std::size_t length) : place_(place), length_(length) {
    text_[0] = unwritten;
  }
  StringOut(const StringOut&) = delete;
  StringOut& operator=(const StringOut&) = delete;
  ~StringOut() {
    if (text_[0] == unwritten) return;
    char* end = std::copy_n(text_, strnlen(text_, length_), place_);
    std::fill(end, place_ + length_, ' ');
  }

  operator char*() { return text_; }

 private:
  static constexpr char unwritten = '\xff';  // No UTF-8 text has this byte.

  char* place_;
  std::size_t length_;
  char text_[MPI_MAX_LIBRARY_VERSION_STRING];
};

// The room for a string, in and out. C counts the terminator, and Fortran does not.
class StringRoom {
 public:
  explicit StringRoom(int* place) : place_(place), value_(*place > 0 ? *place + 1 : *place) {}
  StringRoom(const StringRoom&) = delete;
  StringRoom& operator=(const StringRoom&) = delete;
  ~StringRoom() {
    if (value_ > 0) *place_ = value_ - 1;
  }

  operator int*() { return &value_; }

 private:
  int* place_;
  int value_;
};

inline void* attribute_in(MPI_Aint value) { return reinterpret_cast<void*>(value); }
// The value itself, where C is given a pointer to a predefined attribute.
MPI_Aint attribute_out(int keyval, void* value);

// Where MPIX_Comm_ishrink puts its result; `settle_late_handles` copies it to `place`. Null if
// memory is short.
MPI_Comm* late_handle(int* place);
void settle_late_handles();

int partner_count(const int* comm);
int neighbor_count(const int* comm, bool sending);

// The argument is optional in mpi_f08.
inline void give_code(int* ierror, int code) {
  if (ierror) *ierror = code;
}

// Raises MPI_ERR_NO_MEM for a conversion that failed, and gives that class.
[[gnu::cold]] int conversion_failed();

}  // namespace bulkhead::fortran
