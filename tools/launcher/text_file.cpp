#include "tools/launcher/text_file.hpp"

#include <fcntl.h>

#include <cerrno>

#include "core/config/words.hpp"
#include "tools/launcher/system.hpp"

namespace bulkhead {

void read_lines(const std::string& path, const std::string& title,
                const std::function<void(std::string_view)>& take) {
  constexpr std::size_t largest_file = 16 << 20;
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string content;
  if (file) errno = 0;
  while (read_more(file, content)) {
    if (content.size() > largest_file) throw Refusal{title + " is larger than 16 MiB."};
  }
  if (errno != 0) refuse_for_errno("cannot read " + title, Refusal::bad_usage);
  if (content.find('\0') != std::string::npos) {
    throw Refusal{title + " is not plain text. Save it as UTF-8 or ASCII."};
  }
  std::string_view rest = content;
  if (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
    try {
      take(line);
    } catch (const Refusal& refusal) {
      throw Refusal{title + ", line " + std::to_string(number) + ": " + refusal.message,
                    refusal.status};
    }
  }
}

std::string without_comment(std::string_view line) {
  std::string text;
  for (line = line.substr(0, line.find('#')); !line.empty();) {
    const bool is_space = line.starts_with(no_break_space);
    text += is_space ? ' ' : line.front();
    line.remove_prefix(is_space ? no_break_space.size() : 1);
  }
  return std::string(trimmed(text));
}

}  // namespace bulkhead
