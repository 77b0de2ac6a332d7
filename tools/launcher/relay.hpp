// Under srun or prterun each rank runs below a proxy. It sends the rank's output, reports and wait
// status up as lines of its own standard output, which the launcher carries. So mpiexec needs no
// connection to the nodes, and a rank's end is known to come after its output.
#pragma once

#include <optional>
#include <string_view>

#include "tools/launcher/child.hpp"

namespace bulkhead {

inline constexpr std::string_view proxy_flag = "--as-proxy";

// One word, in which no launcher or shell can find anything to interpret.
std::string encode_programs(const std::vector<Program>& programs);
std::vector<Program> decode_programs(std::string_view word);

struct Frame {
  static constexpr int reports = 3;
  int rank = 0;
  int stream = 0;  // STDOUT_FILENO, STDERR_FILENO or `reports`.
  std::string bytes;
};

// Lines that are short enough for every launcher to keep whole.
std::string encode_frame(const Frame& frame);
// None if the line is the launcher's own.
std::optional<Frame> decode_frame(std::string_view line);

int run_proxy(std::string_view encoded_programs);

}  // namespace bulkhead
