/* What the OpenSHMEM tests share. A failed check ends the whole job with status 1. */
#ifndef BULKHEAD_TESTS_SHMEM_EXPECT_H
#define BULKHEAD_TESTS_SHMEM_EXPECT_H

#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int me, pes, next, previous;

static inline void expect_that(int holds, const char* text, const char* function, int line) {
  if (holds) return;
  fprintf(stderr, "PE %d, %s, line %d: check failed: %s\n", me, function, line, text);
  shmem_global_exit(1);
}
#define EXPECT(condition) expect_that(!!(condition), #condition, __func__, __LINE__)

static inline void start_test(void) {
  shmem_init();
  me = shmem_my_pe();
  pes = shmem_n_pes();
  next = (me + 1) % pes;
  previous = (me + pes - 1) % pes;
}

/* The specification's tables of types, as X(type, name). */
/* clang-format off */
#define FLOATING(X) X(float, float) X(double, double)
#define REAL(X) FLOATING(X) X(long double, longdouble)
#define COMPLEX(X) X(float _Complex, complexf) X(double _Complex, complexd)
#define OLD_ATOMIC(X) X(int, int) X(long, long) X(long long, longlong)
#define CLASSIC(X) X(short, short) OLD_ATOMIC(X)
#define WIDE_UNSIGNED(X) X(unsigned, uint) X(unsigned long, ulong) X(unsigned long long, ulonglong)
#define UNSIGNED(X) X(unsigned char, uchar) X(unsigned short, ushort) WIDE_UNSIGNED(X)
#define WIDE_FIXED(X) X(int32_t, int32) X(int64_t, int64) X(uint32_t, uint32) X(uint64_t, uint64)
#define FIXED(X) X(int8_t, int8) X(int16_t, int16) X(uint8_t, uint8) X(uint16_t, uint16) WIDE_FIXED(X)
#define BITWISE(X) UNSIGNED(X) FIXED(X) X(size_t, size)
#define STANDARD(X) REAL(X) X(char, char) X(signed char, schar) CLASSIC(X) BITWISE(X) X(ptrdiff_t, ptrdiff)
#define BITWISE_ATOMIC(X) WIDE_UNSIGNED(X) WIDE_FIXED(X)
#define ATOMIC(X) OLD_ATOMIC(X) BITWISE_ATOMIC(X) X(size_t, size) X(ptrdiff_t, ptrdiff)
/* clang-format on */

/* The four ways to name a typed call. */
#define TYPED(name, call, ...) shmem_##name##_##call(__VA_ARGS__)
#define TYPED_CTX(name, call, ...) shmem_ctx_##name##_##call(ctx, __VA_ARGS__)
#define GENERIC(name, call, ...) shmem_##call(__VA_ARGS__)
#define GENERIC_CTX(name, call, ...) shmem_##call(ctx, __VA_ARGS__)

#endif
