/* What the tests of GPU buffers share beyond gpu.h. */
#ifndef BULKHEAD_TESTS_GPU_PATTERNS_H
#define BULKHEAD_TESTS_GPU_PATTERNS_H

#include <sched.h>

#include "../ft/faults.h"
#include "gpu.h"

static inline char* pattern(int bytes, int key) {
  char* made = malloc(bytes);
  for (int i = 0; i < bytes; ++i) made[i] = (char)(key + i + i / 251);
  return made;
}

static inline void fill(struct buffer buffer, int bytes, int key) {
  char* values = pattern(bytes, key);
  buffer_put(buffer, values, bytes);
  free(values);
}

static inline struct buffer filled(enum memory_kind kind, int device, int bytes, int key) {
  const struct buffer made = buffer_make(kind, device, bytes);
  fill(made, bytes, key);
  return made;
}

static inline int holds(struct buffer buffer, int bytes, int key) {
  char* expected = pattern(bytes, key);
  char* found = malloc(bytes);
  buffer_get(buffer, found, bytes);
  const int is_same = memcmp(found, expected, bytes) == 0;
  free(expected);
  free(found);
  return is_same;
}

static inline void be_a_long_kernel(void* unused) {
  (void)unused;
  usleep(200000);
}

/* Keeps device 0's default stream busy for a while, and so holds up the library's copies. */
static inline void start_long_kernel(void) {
  enter_gpu(0);
  OK(DRIVER("cuLaunchHostFunc", void*, void (*)(void*), void*)(NULL, be_a_long_kernel, NULL));
  leave_gpu();
}

/* Every byte of so many, but in an order that makes it no contiguous type. */
static inline MPI_Datatype swapped_halves(int bytes) {
  const int lengths[] = {bytes / 2, bytes / 2}, places[] = {bytes / 2, 0};
  MPI_Datatype type;
  OK(MPI_Type_indexed(2, lengths, places, MPI_BYTE, &type));
  OK(MPI_Type_commit(&type));
  return type;
}

static inline long driver_calls(const char* name) {
  return ((long (*)(const char*))driver_function("stand_in_calls"))(name);
}

static inline void need_stand_in(void) {
  if (!is_stand_in()) skip_test("it needs the stand-in's controls");
}

#endif
