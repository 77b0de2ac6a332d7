// Lists of hosts, from --host and --hostfile.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bulkhead {

inline constexpr int most_ranks = 1 << 20;

struct Host {
  std::string name;
  int slots = 0;
};

// A host that is named again gets more slots.
void add_hosts(std::vector<Host>& hosts, std::string_view list);
void add_host_file(std::vector<Host>& hosts, const std::string& path);

bool is_this_machine(const Host& host);

// Gives each host's share of the ranks as its slots, and leaves out those that get none.
// `by_node`: deals them out one at a time, and not a host's slots at a time.
std::vector<Host> share_out(const std::vector<Host>& hosts, int ranks, bool by_node);

}  // namespace bulkhead
