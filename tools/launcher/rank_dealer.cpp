#include "tools/launcher/rank_dealer.hpp"

#include <algorithm>

#include "tools/launcher/wording.hpp"

namespace bulkhead {

RankDealer::RankDealer(const Options& options)
    : ranks_per_node_(options.ranks_per_node), by_node_(options.by_node) {
  note_limits(options.hosts);
  note_limits(options.spare_hosts);
  for (const Program& program : options.programs) note_limits(program.hosts);
}

void RankDealer::note_limits(const std::vector<Host>& hosts) {
  for (const Host& host : hosts) {
    int& room = room_.try_emplace(host.name, most_ranks).first->second;
    room = std::min(room, host.max_slots);
  }
}

std::vector<std::string> RankDealer::deal(const std::vector<Host>& entries, int ranks) {
  std::vector<Host> turns = distinct_hosts(entries);
  const bool takes_turns = turns.size() < entries.size() && ranks_per_node_ == 0 && !by_node_;
  if (takes_turns) turns = entries;
  for (Host& turn : turns) {
    if (ranks_per_node_ > 0) turn.slots = turn.max_slots = ranks_per_node_;
    if (by_node_) turn.slots = 1;
  }
  std::vector<std::string> names;
  while (std::ssize(names) < ranks) {
    if (turns.empty()) {
      throw Refusal{"max_slots leaves room for " + std::to_string(names.size()) + " of " +
                    counted(ranks, "rank") + ". Ask for fewer, or name more hosts."};
    }
    for (Host& turn : turns) {
      const int left = ranks - static_cast<int>(names.size());
      const int dealt = std::min({left, turn.slots, turn.max_slots, room_[turn.name]});
      names.insert(names.end(), dealt, turn.name);
      turn.max_slots -= dealt;
      room_[turn.name] -= dealt;
    }
    std::erase_if(turns,
                  [&](const Host& turn) { return turn.max_slots == 0 || room_[turn.name] == 0; });
  }
  // Neighbouring ranks stay together, even where there are more ranks than slots.
  return takes_turns || by_node_ ? names : ranks_host_by_host(shares_of(names));
}

std::vector<std::string> ranks_host_by_host(const std::vector<Host>& shares) {
  std::vector<std::string> names;
  for (const Host& share : shares) names.insert(names.end(), share.slots, share.name);
  return names;
}

std::vector<Host> shares_of(const std::vector<std::string>& host_of_rank) {
  std::vector<Host> entries;
  entries.reserve(host_of_rank.size());
  for (const std::string& name : host_of_rank) entries.push_back({name, 1});
  return distinct_hosts(entries);
}

}  // namespace bulkhead
