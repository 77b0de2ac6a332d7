/* What every multi-process test uses. A failed check ends the whole job with status 1. */
#ifndef BULKHEAD_TESTS_CHECK_H
#define BULKHEAD_TESTS_CHECK_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void check_that(int holds, const char* text, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: check failed: %s\n", file, line, text);
  MPI_Abort(MPI_COMM_WORLD, 1);
  abort();
}

static inline void check_equal(long long found, long long expected, const char* text,
                               const char* file, int line) {
  if (found != expected) fprintf(stderr, "found %lld, expected %lld\n", found, expected);
  check_that(found == expected, text, file, line);
}

static inline void skip_test(const char* reason) {
  fprintf(stderr, "skipped: %s\n", reason);
  MPI_Abort(MPI_COMM_WORLD, 77);
}

static inline int class_of(int code) {
  int found = code;
  if (code != MPI_SUCCESS) MPI_Error_class(code, &found);
  return found;
}

#define CHECK(condition) check_that(!!(condition), #condition, __FILE__, __LINE__)
#define CHECK_EQ(a, b) check_equal((long long)(a), (long long)(b), #a " == " #b, __FILE__, __LINE__)
#define OK(call) check_equal(call, MPI_SUCCESS, #call, __FILE__, __LINE__)
#define CHECK_CLASS(call, expected) \
  check_equal(class_of(call), expected, #call " gives " #expected, __FILE__, __LINE__)
/* Returns the first error to the caller. */
#define TRY(call)                           \
  do {                                      \
    const int tried = (call);               \
    if (tried != MPI_SUCCESS) return tried; \
  } while (0)

/* The same on all ranks. The runner sets TEST_SEED, and prints it when a test fails. */
static inline unsigned test_seed(void) {
  const char* text = getenv("TEST_SEED");
  return text ? (unsigned)strtoul(text, NULL, 10) : 1;
}

/* 31 random bits; the same sequence on all ranks. */
static inline unsigned test_random(void) {
  static uint64_t state;
  if (state == 0) state = test_seed() * 0x9e3779b97f4a7c15ULL | 1;
  state ^= state << 13;
  state ^= state >> 7;
  state ^= state << 17;
  return (unsigned)(state >> 33);
}

static inline MPI_Group group_of_one(MPI_Comm comm, int member) {
  MPI_Group all, one;
  OK(MPI_Comm_group(comm, &all));
  OK(MPI_Group_incl(all, 1, &member, &one));
  OK(MPI_Group_free(&all));
  return one;
}

#endif
