#include "tools/launcher/restarts.hpp"

#include <algorithm>

#include "core/config/attempt.hpp"
#include "tools/launcher/host_probe.hpp"
#include "tools/launcher/rank_dealer.hpp"
#include "tools/launcher/wording.hpp"

namespace bulkhead {
namespace {

// No spare node is used up for the sake of spare ranks.
void drop_lost_spares(Options& options, const std::set<std::string>& lost) {
  std::vector<std::string>& hosts = options.host_of_rank;
  if (options.spares == 0 || hosts.empty()) return;
  const auto gone = std::remove_if(hosts.end() - options.spares, hosts.end(),
                                   [&](const std::string& name) { return lost.contains(name); });
  const auto count = static_cast<int>(hosts.end() - gone);
  hosts.erase(gone, hosts.end());
  options.hosts = shares_of(hosts);
  options.programs.back().ranks -= count;
  options.spares -= count;
  options.set_for_all("BULKHEAD_SPARES", std::to_string(options.spares));
}

}  // namespace

Restarts::Restarts(Options options) : options_(std::move(options)), left_(options_.restarts) {
  options_.set_for_all(launch_variable, left_ > 0 ? std::to_string(random_bits()) : "");
  number_attempt();
}

void Restarts::number_attempt() {
  options_.set_for_all(restart_variable, std::to_string(options_.restart));
}

// Ranks that crash together count once.
std::optional<CrashSite> Restarts::repeated_crash(const JobState& job_state) {
  const std::vector<CrashSite> earlier = crashes_;
  for (const RankRecord& process : job_state.processes()) {
    std::optional<CrashSite> site = process.crash();
    if (!site) continue;
    const auto is_same = [&](const CrashSite& other) { return site->repeats(other); };
    if (std::ranges::any_of(earlier, is_same)) return site;
    if (std::ranges::none_of(crashes_, is_same)) crashes_.push_back(*site);
  }
  return std::nullopt;
}

Restarts::Decision Restarts::decide(const std::string& failure, const JobState& job_state,
                                    NodeNews news) {
  using Next = Decision::Next;
  if (const std::optional<CrashSite> site = repeated_crash(job_state)) {
    return {Next::stop, site->loop_message()};
  }
  std::set<std::string> unusable;
  if (!news.doubtful.empty()) {
    const bool none_was_heard = news.doubtful.size() == options_.hosts.size();
    for (const Host& spare : options_.spare_hosts) news.doubtful.insert(spare.name);
    unusable = unusable_hosts(options_, news.doubtful);
    // Then the nodes are not at fault, and the launcher has said what is.
    if (none_was_heard && (unusable.empty() || unusable == news.doubtful)) return {};
    news.lost.insert(unusable.begin(), unusable.end());
  }
  lost_.insert(news.lost.begin(), news.lost.end());
  std::erase_if(options_.spare_hosts,
                [&](const Host& spare) { return lost_.contains(spare.name); });
  const Next otherwise = news.lost.empty() ? Next::stop : Next::requeue;
  // An attempt that a bad node has kept from starting is not counted.
  const bool counts = unusable.empty() || options_.restarts == 0;
  if (left_ == 0 && counts) {
    if (options_.restarts == 0) return {otherwise};
    return {otherwise, "not restarting, because " + counted(options_.restarts, "restart") +
                           " of --restarts " + (options_.restarts == 1 ? "has" : "have") +
                           " been used"};
  }
  const std::optional<std::string> changes = replace(news.lost);
  if (!changes) {
    const std::string remedy =
        options_.min_ranks == 0
            ? ". --spare-nodes holds some back, and --min-ranks allows fewer ranks"
            : ", and too few ranks would be left";
    return {otherwise, "not restarting, because no spare node is left for " +
                           listed({news.lost.begin(), news.lost.end()}) + remedy};
  }
  left_ -= counts ? 1 : 0;
  ++options_.restart;
  number_attempt();
  return {Next::restart, "restarting the job (restart " + std::to_string(options_.restart) + ", " +
                             std::to_string(left_) + " left), because " + failure + *changes};
}

std::optional<std::string> Restarts::replace(const std::set<std::string>& lost) {
  Options next = options_;
  drop_lost_spares(next, lost);
  std::vector<std::string> replacements;
  for (const Host& host : next.hosts) {
    if (!lost.contains(host.name) || next.spare_hosts.empty()) continue;
    // The first that is large enough, or else the largest that may be oversubscribed.
    const auto spare = std::ranges::max_element(next.spare_hosts, {}, [&](const Host& each) {
      return each.max_slots < host.slots ? 0 : std::min(each.slots, host.slots);
    });
    if (spare->max_slots < host.slots) continue;
    std::ranges::replace(next.host_of_rank, host.name, spare->name);
    replacements.push_back(spare->name + " replaces " + host.name);
    next.spare_hosts.erase(spare);
  }
  const auto is_lost = [&](const std::string& name) { return lost.contains(name); };
  std::string changes = replacements.empty() ? "" : "; " + listed(replacements);
  if (std::ranges::any_of(next.host_of_rank, is_lost)) {
    for (auto first = next.host_of_rank.begin(); Program & program : next.programs) {
      const auto own = std::exchange(first, first + program.ranks);
      program.ranks -= static_cast<int>(std::count_if(own, first, is_lost));
      if (program.ranks == 0) return std::nullopt;
    }
    if (next.min_ranks == 0 || next.total_ranks() - next.spares < next.min_ranks) {
      return std::nullopt;
    }
    std::erase_if(next.host_of_rank, is_lost);
    changes += "; it goes on with " + counted(next.total_ranks() - next.spares, "rank");
  }
  next.hosts = shares_of(next.host_of_rank);
  options_ = std::move(next);
  return changes;
}

}  // namespace bulkhead
