// Where this installation is now, wherever it was first put.
#pragma once

#include <unistd.h>

#include <climits>
#include <string>
#include <string_view>

namespace bulkhead {

// Every tool lives one folder below it.
inline std::string installation_prefix() {
  char buffer[PATH_MAX] = "";
  std::string path = readlink("/proc/self/exe", buffer, sizeof buffer - 1) > 0 ? buffer : "";
  for (int level = 0; level < 2; ++level) path = path.substr(0, path.rfind('/'));
  return path;
}

inline std::string library_folder() { return installation_prefix() + "/" BULKHEAD_LIBDIR; }

// In a build folder, where a project that has Bulkhead as a subproject runs it, it is at the top.
inline std::string library_file() {
  const std::string built = installation_prefix() + "/libmpi_abi.so.1";
  return access(built.c_str(), F_OK) == 0 ? built : library_folder() + "/libmpi_abi.so.1";
}

// As a shell would need it, to read it back as one word.
inline std::string shell_word(std::string_view word) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=,.:/@%";
  if (!word.empty() && word.find_first_not_of(plain) == word.npos) return std::string(word);
  // Build systems look for -I, -L and -Wl, outside the quotes.
  const std::size_t flag = word.starts_with("-Wl,")                           ? 4
                           : word.starts_with("-I") || word.starts_with("-L") ? 2
                                                                              : 0;
  const char quote = word.find_first_of("\"\\$`!") == word.npos ? '"' : '\'';
  std::string result = std::string(word.substr(0, flag)) + quote;
  for (const char letter : word.substr(flag)) {
    result += letter == quote ? std::string("'\\''") : std::string(1, letter);
  }
  return result + quote;
}

}  // namespace bulkhead
