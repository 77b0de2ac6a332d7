#include "tools/launcher/config_file.hpp"

#include "core/config/words.hpp"
#include "tools/launcher/system.hpp"
#include "tools/launcher/text_file.hpp"

namespace bulkhead {
namespace {

// As a word processor writes them. They would not hold words together.
bool starts_with_curly_quote(std::string_view text) {
  return text.starts_with("\u201c") || text.starts_with("\u2018") || text.starts_with("\u201e");
}

class WordReader {
 public:
  // False if a backslash carries the line on to the next.
  bool add_line(std::string_view line) {
    char quote = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
      const char letter = line[at];
      const std::string_view rest = line.substr(at + 1);
      const bool escapes = quote == 0 || (quote == '"' && rest.find_first_of("\"\\") == 0);
      if (letter == '\\' && escapes) {
        if (trimmed(rest).empty()) return false;
        word() += line[++at];
      } else if (letter == quote) {
        quote = 0;
      } else if (quote == 0 && (letter == '"' || letter == '\'')) {
        quote = letter;
        word();
      } else if (quote == 0 && (letter == ' ' || letter == '\t')) {
        in_word_ = false;
      } else if (quote == 0 && line.substr(at).starts_with(no_break_space)) {
        in_word_ = false;
        at += no_break_space.size() - 1;
      } else if (!in_word_ && starts_with_curly_quote(line.substr(at))) {
        throw Refusal{"a word begins with a typographic quote. Write \" or ' in its place."};
      } else if (letter == '#' && !in_word_) {
        break;
      } else {
        word() += letter;
      }
    }
    if (quote != 0) throw Refusal{std::string("the quote ") + quote + " is not closed."};
    in_word_ = false;
    return true;
  }

  std::vector<std::string> take_words() { return std::exchange(words_, {}); }

 private:
  std::string& word() {
    return std::exchange(in_word_, true) ? words_.back() : words_.emplace_back();
  }

  std::vector<std::string> words_;
  bool in_word_ = false;
};

}  // namespace

std::string config_file_title(const std::string& path) {
  return "the configuration file " + in_quotes(path);
}

void read_config_file(const std::string& path,
                      const std::function<void(const std::vector<std::string>&)>& take) {
  WordReader reader;
  read_lines(path, config_file_title(path), [&](std::string_view line) {
    if (!reader.add_line(line)) return;
    if (const std::vector<std::string> words = reader.take_words(); !words.empty()) take(words);
  });
  if (!reader.take_words().empty()) {
    throw Refusal{config_file_title(path) + " ends with a backslash. It may have been cut short."};
  }
}

}  // namespace bulkhead
