/* What this process holds of the library's shared segments, its own and its neighbours'. */
#ifndef BULKHEAD_TESTS_SHARED_MAPPINGS_H
#define BULKHEAD_TESTS_SHARED_MAPPINGS_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static inline long mapped_segment_bytes(void) {
  long total = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  for (char line[512], *rest; fgets(line, sizeof line, maps);) {
    if (!strstr(line, "/memfd:bulkhead ")) continue;
    total -= strtol(line, &rest, 16);
    total += strtol(rest + 1, NULL, 16);
  }
  fclose(maps);
  return total;
}

static inline int open_segments(void) {
  int count = 0;
  for (int descriptor = 0; descriptor < 256; ++descriptor) {
    char path[32], target[64] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    count += readlink(path, target, sizeof target - 1) > 0 && strstr(target, "/memfd:bulkhead ");
  }
  return count;
}

#endif
