// Paths and system calls without the C library, for the loader's auditor.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <string_view>

namespace bulkhead {

// Negative after an error.
inline long bare_system_call(long number, long first, const void* second = nullptr, long third = 0,
                             long fourth = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = fourth;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(r10)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = first;
  register const void* x1 asm("x1") = second;
  register long x2 asm("x2") = third;
  register long x3 asm("x3") = fourth;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
#else
  return syscall(number, first, second, third, fourth);
#endif
}

inline std::string_view file_part(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

// With its last slash.
inline std::string_view folder_part(std::string_view path) {
  return {path.data(), path.rfind('/') + 1};
}

// Text of up to a path's length. One that would be longer names no file.
class BarePath {
 public:
  BarePath& operator<<(std::string_view more) {
    is_cut_ |= more.size() >= PATH_MAX - length_;
    for (std::size_t i = 0; i < more.size() && !is_cut_; ++i) text_[length_++] = more[i];
    text_[length_] = '\0';
    return *this;
  }
  BarePath& cut_to(std::size_t length) {
    length_ = length;
    is_cut_ = false;
    return *this << "";
  }

  std::string_view view() const { return {text_, length_}; }
  char* text() { return text_; }
  bool is_readable() const {
    return !is_cut_ && bare_system_call(SYS_faccessat, AT_FDCWD, text_, R_OK) == 0;
  }
  // Until its last part is no symbolic link. False if there is no such file.
  bool follow_links() {
    while (is_readable()) {
      char target[PATH_MAX];
      const long length = bare_system_call(SYS_readlinkat, AT_FDCWD, text_,
                                           reinterpret_cast<long>(target), sizeof target);
      if (length <= 0) return true;
      cut_to(target[0] == '/' ? 0 : folder_part(view()).size()) << std::string_view(target, length);
    }
    return false;
  }

 private:
  char text_[PATH_MAX] = "";
  std::size_t length_ = 0;
  bool is_cut_ = false;
};

}  // namespace bulkhead
