/* Taking all that the heap has left, once a limit on address space keeps it from growing. */
#ifndef BULKHEAD_TESTS_HOARD_H
#define BULKHEAD_TESTS_HOARD_H

#include <stdlib.h>

static void* hoard;

/* Before the limit is set. */
static inline void grow_stack(void) {
  volatile char pages[1 << 19];
  for (size_t at = 0; at < sizeof pages; at += 1024) pages[at] = 0;
}

static inline void take_hoard(void) {
  for (size_t bytes = 1 << 20; bytes >= sizeof hoard; bytes -= bytes > 2048 ? bytes / 2 : 8) {
    for (void** block; (block = malloc(bytes)) != NULL; hoard = block) *block = hoard;
  }
}

static inline void release_hoard(void) {
  while (hoard) {
    void* next = *(void**)hoard;
    free(hoard);
    hoard = next;
  }
}

#endif
