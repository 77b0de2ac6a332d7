#include "tools/launcher/hosts.hpp"

#include <algorithm>
#include <cctype>

#include "core/config/words.hpp"
#include "tools/launcher/system.hpp"
#include "tools/launcher/text_file.hpp"

namespace bulkhead {
namespace {

void absorb(Host& host, const Host& more) {
  host.slots = std::min(host.slots + more.slots, most_ranks);
  host.max_slots = std::min(host.max_slots, more.max_slots);
}

// "NAME", "NAME:4", "NAME slots=4" or "NAME slots = 4 max_slots=8".
Host parse_host(std::string_view entry) {
  const Words words = split(entry, " \t:=");
  const auto refuse = [&] {
    throw Refusal{"cannot read " + in_quotes(entry) + ". Write HOST, HOST:4 or HOST slots=4."};
  };
  const auto count_at = [&](std::size_t index) {
    const auto count = index < words.size() ? parse_integer(words[index]) : std::nullopt;
    if (!count || *count < 0 || *count > most_ranks) refuse();
    return static_cast<int>(*count);
  };
  if (entry.find("::") != entry.npos) {
    throw Refusal{in_quotes(entry) + " looks like an IPv6 address. Give the host's name."};
  }
  if (words.empty() || !is_host_name(words[0]) || !entry.starts_with(words[0]) ||
      entry.ends_with(':')) {
    refuse();
  }
  std::optional<int> slots, max_slots;
  if (words.size() % 2 == 0) slots = count_at(1);
  for (std::size_t i = slots ? 2 : 1; i < words.size(); i += 2) {
    const std::string key = lowered(words[i]);
    const bool is_limit = key == "max_slots" || key == "max-slots";
    if (!is_limit && key != "slots" && key != "cpu" && key != "count") refuse();
    std::optional<int>& count = is_limit ? max_slots : slots;
    if (count && count != count_at(i + 1)) {
      throw Refusal{in_quotes(entry) + " gives two different counts of slots."};
    }
    count = count_at(i + 1);
  }
  Host host{std::string(words[0]), slots.value_or(max_slots.value_or(1)),
            max_slots.value_or(most_ranks)};
  if (host.slots > host.max_slots)
    throw Refusal{in_quotes(entry) + " has more slots than max_slots."};
  return host;
}

// False if it has no slots.
bool add_host(std::vector<Host>& hosts, std::string_view entry) {
  const Host host = parse_host(entry);
  if (host.slots == 0) return false;
  if (!hosts.empty() && hosts.back().name == host.name) {
    absorb(hosts.back(), host);
  } else {
    hosts.push_back(host);
  }
  return true;
}

}  // namespace

bool is_host_name(std::string_view name) {
  return !name.empty() && name.size() <= 255 && name[0] != '-' &&
         std::all_of(name.begin(), name.end(), [&](unsigned char letter) {
           return std::isalnum(letter) != 0 || std::string_view("-._@").find(letter) != name.npos;
         });
}

void add_hosts(std::vector<Host>& hosts, std::string_view list) {
  bool has_slots = false;
  try {
    for (const std::string_view entry : split(list, ",")) has_slots |= add_host(hosts, entry);
  } catch (const Refusal& refusal) {
    throw Refusal{"--host: " + refusal.message};
  }
  if (!has_slots) throw Refusal{"--host names no host with a slot."};
}

void add_host_file(std::vector<Host>& hosts, const std::string& path) {
  const std::string title = "the host file " + in_quotes(path);
  bool has_slots = false;
  read_lines(path, title, [&](std::string_view line) {
    if (const auto entry = without_comment(line); !entry.empty())
      has_slots |= add_host(hosts, entry);
  });
  if (!has_slots) throw Refusal{title + " names no host with a slot."};
}

std::vector<Host> distinct_hosts(const std::vector<Host>& hosts) {
  std::vector<Host> distinct;
  for (std::map<std::string_view, std::size_t> places; const Host& host : hosts) {
    const auto [place, is_new] = places.try_emplace(host.name, distinct.size());
    if (is_new) {
      distinct.push_back(host);
    } else {
      absorb(distinct[place->second], host);
    }
  }
  return distinct;
}

}  // namespace bulkhead
