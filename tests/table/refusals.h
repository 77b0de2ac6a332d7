/* Takes the place of the allocator, and refuses the library's requests while `armed` is set. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "table/armed.h"

static uintptr_t library_start, library_end;
static atomic_int countdown, refusals, stays_exhausted;

static int note_library(struct dl_phdr_info* object, size_t size, void* unused) {
  (void)size, (void)unused;
  if (!strstr(object->dlpi_name, "libmpi_abi")) return 0;
  for (int index = 0; index < object->dlpi_phnum; ++index) {
    const ElfW(Phdr)* segment = &object->dlpi_phdr[index];
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    library_start = object->dlpi_addr + segment->p_vaddr;
    library_end = library_start + segment->p_memsz;
  }
  return 1;
}

static inline void find_library(void) { dl_iterate_phdr(note_library, NULL); }

/* Refuses that allocation from now, counted from 1; `for_good`, all later ones too. */
static inline void refuse_from(int allocation, int for_good, int here) {
  countdown = allocation;
  stays_exhausted = for_good;
  refusals = 0;
  armed = here;
}

/* The sanitizers call the allocator before they are ready for instrumented code. */
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "undefined", "thread")))

UNINSTRUMENTED static int refuses(void* caller) {
  if (!armed || (uintptr_t)caller < library_start || (uintptr_t)caller >= library_end) return 0;
  const int left = --countdown;
  if (left > 0 || (left < 0 && !stays_exhausted)) return 0;
  ++refusals;
  return 1;
}

UNINSTRUMENTED void* malloc(size_t bytes) {
  static void* (*next)(size_t);
  if (!next) *(void**)&next = dlsym(RTLD_NEXT, "malloc");
  return refuses(__builtin_return_address(0)) ? NULL : next(bytes);
}

UNINSTRUMENTED int posix_memalign(void** block, size_t alignment, size_t bytes) {
  static int (*next)(void**, size_t, size_t);
  if (!next) *(void**)&next = dlsym(RTLD_NEXT, "posix_memalign");
  return refuses(__builtin_return_address(0)) ? ENOMEM : next(block, alignment, bytes);
}
