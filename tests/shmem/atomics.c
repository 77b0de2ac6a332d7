// Every atomic for every type, then races on one counter and under locks.
// run: -n 4
#include <pthread.h>

#include "expect.h"

static shmem_ctx_t ctx;
static uint64_t cells[3];  // The middle one is used; the others show a write of the wrong width.
#define CELL(T) ((T*)&cells[1])

static void complete(void) { shmem_quiet(), shmem_ctx_quiet(ctx); }

#define HOLDS(T, name, value) (complete(), shmem_##name##_atomic_fetch(CELL(T), next) == (T)(value))
#define FETCHES(T, name, CALL, call, before, after, ...)        \
  shmem_##name##_atomic_set(CELL(T), before, next), complete(); \
  EXPECT(CALL(name, call, CELL(T), __VA_ARGS__) == before && HOLDS(T, name, after));
#define BOTH_FORMS(T, name, CALL, call, before, after, ...)       \
  FETCHES(T, name, CALL, call, before, after, __VA_ARGS__) {      \
    T old = 0;                                                    \
    shmem_##name##_atomic_set(CELL(T), before, next), complete(); \
    CALL(name, call##_nbi, &old, CELL(T), __VA_ARGS__);           \
    EXPECT(HOLDS(T, name, after) && old == before);               \
  }
#define STORES(T, name, CALL, call, before, after, ...)         \
  shmem_##name##_atomic_set(CELL(T), before, next), complete(); \
  CALL(name, call, CELL(T), __VA_ARGS__);                       \
  EXPECT(HOLDS(T, name, after));

#define EXTENDED_CALLS(T, name, CALL)                   \
  BOTH_FORMS(T, name, CALL, atomic_fetch, 6, 6, next)   \
  BOTH_FORMS(T, name, CALL, atomic_swap, 6, 9, 9, next) \
  STORES(T, name, CALL, atomic_set, 6, -3, (T)-3, next)
#define STANDARD_CALLS(T, name, CALL)                              \
  BOTH_FORMS(T, name, CALL, atomic_compare_swap, 6, 9, 6, 9, next) \
  BOTH_FORMS(T, name, CALL, atomic_compare_swap, 6, 6, 5, 9, next) \
  BOTH_FORMS(T, name, CALL, atomic_fetch_inc, 6, 7, next)          \
  BOTH_FORMS(T, name, CALL, atomic_fetch_add, 6, -2, (T)-8, next)  \
  STORES(T, name, CALL, atomic_inc, 6, 7, next)                    \
  STORES(T, name, CALL, atomic_add, 6, 11, 5, next)
#define BITWISE_CALLS(T, name, CALL)                         \
  BOTH_FORMS(T, name, CALL, atomic_fetch_and, 6, 2, 3, next) \
  BOTH_FORMS(T, name, CALL, atomic_fetch_or, 6, 7, 3, next)  \
  BOTH_FORMS(T, name, CALL, atomic_fetch_xor, 6, 5, 3, next) \
  STORES(T, name, CALL, atomic_and, 6, 2, 3, next)           \
  STORES(T, name, CALL, atomic_or, 6, 7, 3, next)            \
  STORES(T, name, CALL, atomic_xor, 6, 5, 3, next)
#define OLD_EXTENDED_CALLS(T, name, CALL)     \
  FETCHES(T, name, CALL, fetch, 6, 6, next)   \
  FETCHES(T, name, CALL, swap, 6, 9, 9, next) \
  STORES(T, name, CALL, set, 6, 9, 9, next)
#define OLD_STANDARD_CALLS(T, name, CALL)         \
  FETCHES(T, name, CALL, cswap, 6, 9, 6, 9, next) \
  FETCHES(T, name, CALL, finc, 6, 7, next)        \
  FETCHES(T, name, CALL, fadd, 6, 11, 5, next)    \
  STORES(T, name, CALL, inc, 6, 7, next)          \
  STORES(T, name, CALL, add, 6, 11, 5, next)

#define TWICE(CALLS, T, name) CALLS(T, name, TYPED) CALLS(T, name, TYPED_CTX)
#define GENERICALLY(CALLS, T, name) CALLS(T, name, GENERIC) CALLS(T, name, GENERIC_CTX)
#define AS_EXTENDED(T, name) TWICE(EXTENDED_CALLS, T, name)
#define AS_STANDARD(T, name) TWICE(STANDARD_CALLS, T, name)
#define AS_BITWISE(T, name) TWICE(BITWISE_CALLS, T, name)
#define AS_OLD_EXTENDED(T, name) OLD_EXTENDED_CALLS(T, name, TYPED)
#define AS_OLD_STANDARD(T, name) OLD_STANDARD_CALLS(T, name, TYPED)

static void extended(void) { FLOATING(AS_EXTENDED) ATOMIC(AS_EXTENDED) }
static void standard(void) { ATOMIC(AS_STANDARD) }
static void bitwise(void) { BITWISE_ATOMIC(AS_BITWISE) }
static void deprecated(void) {
  FLOATING(AS_OLD_EXTENDED) OLD_ATOMIC(AS_OLD_EXTENDED) OLD_ATOMIC(AS_OLD_STANDARD)
}
static void generic(void) {
  GENERICALLY(EXTENDED_CALLS, float, float)
  GENERICALLY(STANDARD_CALLS, size_t, size)
  GENERICALLY(BITWISE_CALLS, int32_t, int32)
  OLD_EXTENDED_CALLS(double, double, GENERIC)
  OLD_STANDARD_CALLS(int, int, GENERIC)
}

enum { threads = 2, rounds = 40 };
static long swapped = 4, lock, guarded, tickets, ticket_sum;

static void* race(void* unused) {
  for (int round = 0; round < rounds; ++round) {
    shmem_long_atomic_add(&ticket_sum, shmem_long_atomic_fetch_inc(&tickets, 0), 0);
    if (round % 4 != 0 || shmem_test_lock(&lock) != 0) shmem_set_lock(&lock);
    shmem_long_p(&guarded, shmem_long_g(&guarded, 0) + 1, 0);
    shmem_clear_lock(&lock);
  }
  return unused;
}

int main(void) {
  int provided, asked;
  EXPECT(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
  shmem_query_thread(&asked);
  EXPECT(provided == SHMEM_THREAD_MULTIPLE && asked == provided);
  start_test();
  EXPECT(shmem_ctx_create(0, &ctx) == 0);
  if (me == 0) extended(), deprecated();
  if (me == 1) standard();
  if (me == 3) {
    EXPECT((shmem_swap)(&swapped, 5, 0) == 4 && shmem_long_g(&swapped, 0) == 5);
  }
  if (me == 2) bitwise(), generic();
  shmem_barrier_all();
  EXPECT(cells[0] == 0 && cells[2] == 0);

  if (me == 1) EXPECT(shmem_test_lock(&lock) == 0);
  shmem_barrier_all();
  EXPECT(shmem_test_lock(&lock) == 1);
  shmem_barrier_all();
  if (me == 1) shmem_clear_lock(&lock);

  pthread_t workers[threads];
  for (int t = 0; t < threads; ++t) EXPECT(pthread_create(&workers[t], NULL, race, NULL) == 0);
  for (int t = 0; t < threads; ++t) EXPECT(pthread_join(workers[t], NULL) == 0);
  shmem_barrier_all();
  const long total = (long)pes * threads * rounds;
  if (me == 0)
    EXPECT(guarded == total && tickets == total && ticket_sum == total * (total - 1) / 2);
  shmem_finalize();
  return 0;
}
