#include "transports/network/network_transport.hpp"

#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "core/launch/job.hpp"

namespace bulkhead {

void network_warning(const char* format, ...) {
  char line[640];
  const Job& own = job();
  const int prefix = std::snprintf(line, sizeof line, "bulkhead: rank %d on %.100s: ", own.rank,
                                   own.hosts[own.node_of_rank[own.rank]].c_str());
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line + prefix, sizeof line - prefix, format, arguments);
  va_end(arguments);
  const std::size_t length = std::strlen(line);
  line[length] = '\n';
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line, length + 1);
}

}  // namespace bulkhead
