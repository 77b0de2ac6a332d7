#include "tools/launcher/rank_file.hpp"

#include "core/config/words.hpp"
#include "tools/launcher/system.hpp"
#include "tools/launcher/text_file.hpp"
#include "tools/launcher/wording.hpp"

namespace bulkhead {
namespace {

std::optional<int> parse_index(std::string_view text) {
  const auto number = parse_integer(text);
  if (!number || *number < 0 || *number >= most_ranks) return std::nullopt;
  return static_cast<int>(*number);
}

std::optional<IndexRange> parse_index_range(std::string_view text) {
  if (text == "*") return IndexRange{};
  const std::size_t dash = text.find('-');
  const auto first = parse_index(text.substr(0, dash));
  const auto last = dash == text.npos ? first : parse_index(text.substr(dash + 1));
  if (!first || !last || *last < *first) return std::nullopt;
  return IndexRange{*first, *last};
}

std::string host_meant_by(std::string_view word, const std::vector<Host>& at_hand) {
  if (is_host_name(word)) return std::string(word);
  const auto index = lowered(word).starts_with("+n") ? parse_index(word.substr(2)) : std::nullopt;
  if (!index) throw Refusal{in_quotes(word) + " is not a host's name."};
  if (*index < std::ssize(at_hand)) return at_hand[*index].name;
  throw Refusal{"there is no host " + std::string(word) + ": the job has " +
                counted(std::ssize(at_hand), "host") + ", from +n0."};
}

}  // namespace

std::vector<CoreRange> parse_slot_list(std::string_view text) {
  const auto unreadable = [&] {
    return Refusal{"cannot read the slots " + in_quotes(text) +
                   ". Write cores as in 0-2,5, or a package and its cores as in 1:0-2."};
  };
  std::vector<CoreRange> ranges;
  for (const std::string_view group : split(text, ";")) {
    std::optional<int> package;
    for (std::string_view item : split(group, ",")) {
      if (const std::size_t colon = item.find(':'); colon != item.npos) {
        package = parse_index(item.substr(0, colon));
        if (!package) throw unreadable();
        item = trimmed(item.substr(colon + 1));
      }
      const auto cores = parse_index_range(item);
      if (!cores) throw unreadable();
      ranges.push_back({package, *cores});
    }
  }
  if (ranges.empty()) throw unreadable();
  return ranges;
}

RankFile read_rank_file(const std::string& path, const std::vector<Host>& at_hand) {
  const std::string title = "the rank file " + in_quotes(path);
  std::map<int, std::pair<std::string, std::string>> places;
  read_lines(path, title, [&](std::string_view whole_line) {
    const std::string line = without_comment(whole_line);
    if (line.empty()) return;
    const Words words = split(line, " \t=");
    const auto rank = words.size() > 2 ? parse_index(words[1]) : std::nullopt;
    const bool has_slots =
        words.size() > 4 && (lowered(words[3]) == "slot" || lowered(words[3]) == "slots");
    if (!rank || lowered(words[0]) != "rank" || (words.size() > 3 && !has_slots)) {
      throw Refusal{"cannot read " + in_quotes(line) + ". Write rank 0=HOST slot=0-3."};
    }
    const std::string slot_list = has_slots ? words[4].data() : "";  // To the end of the line.
    if (has_slots) parse_slot_list(slot_list);
    if (!places.try_emplace(*rank, host_meant_by(words[2], at_hand), slot_list).second) {
      throw Refusal{"rank " + std::to_string(*rank) + " has a line already."};
    }
  });
  RankFile file;
  for (const auto& [rank, place] : places) {
    if (rank != std::ssize(file.host_of_rank)) break;
    file.host_of_rank.push_back(place.first);
    file.slot_list_of_rank.push_back(place.second);
  }
  if (places.empty() || file.host_of_rank.size() < places.size()) {
    throw Refusal{title + " has no line for rank " + std::to_string(file.host_of_rank.size()) +
                  "."};
  }
  return file;
}

}  // namespace bulkhead
