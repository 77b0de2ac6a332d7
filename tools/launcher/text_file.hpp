// The files that users write for mpiexec: lists of hosts, of programs and of ranks.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace bulkhead {

// Calls `take` with each line, whatever ends it, and puts the file and the line's number before a
// Refusal from that. `title` is as in: the host file "hosts".
void read_lines(const std::string& path, const std::string& title,
                const std::function<void(std::string_view)>& take);

// Text that is copied from a web page has these in place of spaces.
inline constexpr std::string_view no_break_space = "\u00a0";

// Trimmed too, and with plain spaces.
std::string without_comment(std::string_view line);

}  // namespace bulkhead
