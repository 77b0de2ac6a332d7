// The part of `bulkhead-info --check` that looks at the site: launchers, limits and ports.
#pragma once

#include <span>
#include <string_view>

namespace bulkhead {

// Prints a line for each check. False if one fails. The flags say where mpiexec is to run.
bool check_site(std::span<char* const> mpiexec_flags);

// `check_site` runs bulkhead-info on each node with this flag, for which it calls `describe_node`.
inline constexpr std::string_view node_probe_flag = "--as-node-probe";
void describe_node();

}  // namespace bulkhead
