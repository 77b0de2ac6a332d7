// Preloaded, it says that there is no limit on locked memory.
#define _GNU_SOURCE
#include <stddef.h>
#include <sys/resource.h>

int getrlimit64(__rlimit_resource_t resource, struct rlimit64* limit) {
  if (resource != RLIMIT_MEMLOCK) return prlimit64(0, resource, NULL, limit);
  limit->rlim_cur = limit->rlim_max = RLIM64_INFINITY;
  return 0;
}
