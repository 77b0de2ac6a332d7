#include "core/bootstrap/speak.hpp"

#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "core/bootstrap/job.hpp"
#include "core/bootstrap/launcher.hpp"

namespace bulkhead {

void speak(const char* format, ...) {
  char line[2048] = "bulkhead: ";
  const std::size_t start = std::strlen(line);
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(line + start, sizeof line - start, format, arguments);
  va_end(arguments);
  const std::size_t length = std::strlen(line);
  line[length] = '\n';
  while (write(STDERR_FILENO, line, length + 1) < 0 && errno == EINTR) {
  }
}

Signature::Signature() {
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  const char* given = job().id == 0 ? std::getenv(rank_variable()) : nullptr;
  const long rank = given ? std::strtol(given, nullptr, 10) : job().rank;
  std::snprintf(text, sizeof text, "rank %ld on %s (pid %d)", rank, host, getpid());
}

Timestamp::Timestamp() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm parts{};
  localtime_r(&now.tv_sec, &parts);
  const std::size_t length = std::strftime(text, sizeof text, "%F %T", &parts);
  std::snprintf(text + length, sizeof text - length, ".%03d",
                static_cast<int>(now.tv_nsec / 1000000));
}

}  // namespace bulkhead
