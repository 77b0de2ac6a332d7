// Every wait and test, for every type.
// run: -n 2
#include "expect.h"

static uint64_t storage[4];
static const int middle_two[4] = {1, 0, 0, 1}, none[4] = {1, 1, 1, 1};

// The variables become {1, 5, 7, -1} by the other PE's puts; the last is large if it is unsigned.
#define WATCH(T, name, CALL)                                                                       \
  {                                                                                                \
    T* v = (T*)storage;                                                                            \
    T values[4] = {1, 5, 7, (T)-1}, other[4] = {2, 6, 7, 2};                                       \
    size_t found[4];                                                                               \
    memset(storage, 0, sizeof storage);                                                            \
    EXPECT(!CALL(name, test, v, SHMEM_CMP_NE, 0));                                                 \
    shmem_barrier_all();                                                                           \
    for (int i = 0; i < 4; ++i) shmem_##name##_p(v + i, values[i], next);                          \
    CALL(name, wait_until, v, SHMEM_CMP_GE, 1);                                                    \
    EXPECT(v[0] == 1);                                                                             \
    CALL(name, wait_until_all, v, 4, middle_two, SHMEM_CMP_GT, 4);                                 \
    EXPECT(v[1] == 5 && v[2] == 7);                                                                \
    CALL(name, wait_until_all_vector, v, 4, NULL, SHMEM_CMP_EQ, values);                           \
    EXPECT(CALL(name, test, v + 3, SHMEM_CMP_LT, 1) == ((T)-1 < (T)1));                            \
    EXPECT(CALL(name, wait_until_any, v, 4, middle_two, SHMEM_CMP_LE, 5) == 1);                    \
    EXPECT(CALL(name, wait_until_any, v, 4, none, SHMEM_CMP_EQ, 9) == SIZE_MAX);                   \
    EXPECT(CALL(name, wait_until_any_vector, v, 4, NULL, SHMEM_CMP_EQ, other) == 2);               \
    EXPECT(CALL(name, wait_until_some, v, 3, found, NULL, SHMEM_CMP_GT, 1) == 2);                  \
    EXPECT(found[0] == 1 && found[1] == 2);                                                        \
    EXPECT(CALL(name, wait_until_some, v, 0, found, NULL, SHMEM_CMP_GT, 1) == 0);                  \
    EXPECT(CALL(name, wait_until_some_vector, v, 4, found, middle_two, SHMEM_CMP_LT, other) == 1); \
    EXPECT(found[0] == 1);                                                                         \
    EXPECT(CALL(name, test_all, v, 4, NULL, SHMEM_CMP_NE, 0) == 1);                                \
    EXPECT(CALL(name, test_all, v, 4, NULL, SHMEM_CMP_NE, 7) == 0);                                \
    EXPECT(CALL(name, test_all_vector, v, 4, middle_two, SHMEM_CMP_LE, other) == 1);               \
    EXPECT(CALL(name, test_any, v, 4, NULL, SHMEM_CMP_EQ, 7) == 2);                                \
    EXPECT(CALL(name, test_any_vector, v, 4, NULL, SHMEM_CMP_NE, values) == SIZE_MAX);             \
    EXPECT(CALL(name, test_some, v, 4, found, NULL, SHMEM_CMP_EQ, 9) == 0);                        \
    EXPECT(CALL(name, test_some_vector, v, 4, found, NULL, SHMEM_CMP_EQ, values) == 4);            \
  }
#define BY_TYPE(T, name) WATCH(T, name, TYPED)

#define OLD_WAIT(T, wait, ...)         \
  storage[0] = 0, shmem_barrier_all(); \
  shmem_p((T*)storage, (T)3, next);    \
  wait((T*)storage, __VA_ARGS__);      \
  EXPECT(*(T*)storage == 3);
#define BY_OLD_TYPE(T, name) OLD_WAIT(T, shmem_##name##_wait, 0)

static void any_is_fair(void) {
  static int both[2];
  int seen = 0;
  for (int i = 0; i < 64; ++i) seen |= 1 << shmem_int_test_any(both, 2, NULL, SHMEM_CMP_EQ, 0);
  EXPECT(seen == 3);
}

int main(void) {
  start_test();
  ATOMIC(BY_TYPE)
  BY_TYPE(short, short)
  BY_TYPE(unsigned short, ushort)
  WATCH(ptrdiff_t, ptrdiff, GENERIC)
  CLASSIC(BY_OLD_TYPE)
  OLD_WAIT(int, shmem_wait, 0)
  OLD_WAIT(long, (shmem_wait), 0)
  OLD_WAIT(long, (shmem_wait_until), SHMEM_CMP_EQ, 3)
  any_is_fair();
  shmem_finalize();
  return 0;
}
