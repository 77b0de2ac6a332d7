#include "mpi/fortran/strings.hpp"

#include <climits>
#include <cstring>

namespace bulkhead::fortran {
namespace {

std::size_t trimmed_length(const char* text, std::size_t length) {
  while (length > 0 && text[length - 1] == ' ') --length;
  return length;
}

void copy_trimmed(const char* text, std::size_t length, bool strip_front, char* to) {
  length = trimmed_length(text, length);
  for (; strip_front && length > 0 && *text == ' '; --length) ++text;
  if (length > 0) std::memcpy(to, text, length);
  to[length] = '\0';
}

}  // namespace

StringIn::StringIn(const char* text, std::size_t length, bool strip_front)
    : Scratch(static_cast<std::int64_t>(length) + 1) {
  if (!failed()) copy_trimmed(text, length, strip_front, items_);
}

StringOut::~StringOut() {
  if (text_[0] == unwritten) return;
  const std::size_t used = strnlen(text_, length_);
  std::memcpy(place_, text_, used);
  std::memset(place_ + used, ' ', length_ - used);
}

StringRoom::StringRoom(int* place)
    : place_(place), value_(*place > 0 && *place < INT_MAX ? *place + 1 : *place) {}

StringLists::StringLists(const char* first, std::size_t length, int rows, int columns) {
  if (!first || rows <= 0) return;
  const auto at = [&](int row, std::size_t column) {
    return first + (column * rows + row) * length;
  };
  const auto size_of = [&](int row) {
    if (columns != until_blank) return static_cast<std::size_t>(columns);
    std::size_t size = 0;
    while (trimmed_length(at(row, size), length) > 0) ++size;
    return size;
  };
  std::size_t strings = 0;
  for (int row = 0; row < rows; ++row) strings += size_of(row);
  const std::size_t pointers = strings + rows;
  lists_ =
      static_cast<char***>(std::malloc((rows + pointers) * sizeof(void*) + strings * (length + 1)));
  failed_ = !lists_;
  if (failed_) return;
  auto** pointer = reinterpret_cast<char**>(lists_ + rows);
  auto* text = reinterpret_cast<char*>(pointer + pointers);
  for (int row = 0; row < rows; ++row) {
    lists_[row] = pointer;
    for (std::size_t column = 0, size = size_of(row); column < size; ++column) {
      copy_trimmed(at(row, column), length, true, text);
      *pointer++ = text;
      text += length + 1;
    }
    *pointer++ = nullptr;
  }
}

}  // namespace bulkhead::fortran
