#include "core/base/status.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace bulkhead {
namespace {

struct Cause {
  int code = MPI_SUCCESS;
  char text[316] = {};
};
// Initial-exec, because the other models may allocate on a thread's first use.
[[gnu::tls_model("initial-exec")]] constinit thread_local Cause last_cause;

}  // namespace

Status fail(int code, const char* format, ...) {
  // The arguments may include the previous cause.
  Cause cause{code};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause.text, sizeof cause.text, format, arguments);
  va_end(arguments);
  last_cause = cause;
  return {code};
}

int class_of_errno() {
  const bool shortage = errno == ENOMEM || errno == ENOBUFS || errno == ENOSPC || errno == EMFILE ||
                        errno == ENFILE || errno == EFBIG || errno == EAGAIN;
  return shortage ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

const char* take_cause(int code) {
  return std::exchange(last_cause.code, MPI_SUCCESS) == code ? last_cause.text : "";
}

void broken_invariant(const char* condition, const char* file, int line) {
  dprintf(STDERR_FILENO, "bulkhead: pid %d: internal error at %s:%d: expected %s\n", getpid(), file,
          line, condition);
  std::abort();
}

}  // namespace bulkhead
