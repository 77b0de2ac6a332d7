// Every collective for every type, on a team and on an active set: the even PEs.
// run: -n 5
#include <complex.h>

#include "expect.h"

enum { room = 512, members = 3 };
static _Alignas(16) unsigned char source[room], dest[room], expected[room], work[room];
static long sync_words[SHMEM_SYNC_SIZE];
static shmem_team_t team;
static int own;
#define SET 0, 1, members

static unsigned char pattern(int pe, size_t index) { return (unsigned char)(1 + 50 * pe + index); }

static void prepare(void) {
  for (size_t i = 0; i < room; ++i) source[i] = pattern(own, i), dest[i] = expected[i] = 0;
  EXPECT(shmem_sync(team) == 0);
}

static void expect_element(size_t size, size_t index, int pe, size_t from) {
  for (size_t i = 0; i < size; ++i) expected[index * size + i] = pattern(pe, from * size + i);
}

static void verify(void) { EXPECT(memcmp(dest, expected, room) == 0); }

static void verify_broadcast(size_t size, int root_too) {
  for (size_t i = 0; i < 2 && (root_too || own != 1); ++i) expect_element(size, i, 1, i);
  verify();
}

// PE p gave `first + growth * p` elements.
static void verify_collect(size_t size, int first, int growth) {
  size_t index = 0;
  for (int pe = 0; pe < members; ++pe) {
    for (int i = 0; i < first + growth * pe; ++i) expect_element(size, index++, pe, i);
  }
  verify();
}

static void verify_exchange(size_t size, size_t to, size_t from) {
  for (int i = 0; i < 2 * members; ++i)
    expect_element(size, i * to, i / 2, (2 * own + i % 2) * from);
  verify();
}

#define MOVES(T, size, CALL, name, suffix, root_too)                                             \
  prepare(), CALL(name, broadcast##suffix, (T*)dest, (T*)source, 2, 1);                          \
  verify_broadcast(size, root_too);                                                              \
  prepare(), CALL(name, collect##suffix, (T*)dest, (T*)source, own), verify_collect(size, 0, 1); \
  prepare(), CALL(name, fcollect##suffix, (T*)dest, (T*)source, 2), verify_collect(size, 2, 0);  \
  prepare(), CALL(name, alltoall##suffix, (T*)dest, (T*)source, 2), verify_exchange(size, 1, 1); \
  prepare(), CALL(name, alltoalls##suffix, (T*)dest, (T*)source, 2, 3, 2);                       \
  verify_exchange(size, 2, 3);
#define ON_TEAM(name, call, ...) EXPECT(shmem_##name##_##call(team, __VA_ARGS__) == 0)
#define ON_TEAM_UNTYPED(name, call, ...) EXPECT(shmem_##call(team, __VA_ARGS__) == 0)
#define ON_SET(name, call, ...) shmem_##call(__VA_ARGS__, SET, sync_words)
#define TYPED_MOVES(T, name) MOVES(T, sizeof(T), ON_TEAM, name, , 1)

static void moves(void) {
  STANDARD(TYPED_MOVES)
  MOVES(double, sizeof(double), ON_TEAM_UNTYPED, , , 1)
  MOVES(void, 1, ON_TEAM_UNTYPED, , mem, 1)
  MOVES(void, 4, ON_SET, , 32, 0)
  MOVES(void, 8, ON_SET, , 64, 0)
}

// The first element is 2, 3 and 7 on the three PEs, and is also reduced in place.
#define REDUCES(T, name, CALL, operation, result)                              \
  ((T*)source)[0] = own == 2 ? 7 : 2 + own, ((T*)source)[1] = 0;               \
  ((T*)dest)[1] = 1, ((T*)dest)[2] = 9;                                        \
  CALL(T, name, operation, dest, 2);                                           \
  EXPECT(((T*)dest)[0] == result && ((T*)dest)[1] == 0 && ((T*)dest)[2] == 9); \
  CALL(T, name, operation, source, 1);                                         \
  EXPECT(((T*)source)[0] == result);
#define REDUCE(T, name, operation, to, count) \
  ON_TEAM(name, operation##_reduce, (T*)to, (T*)source, count)
#define REDUCE_GENERIC(T, name, operation, to, count) \
  ON_TEAM_UNTYPED(name, operation##_reduce, (T*)to, (T*)source, count)
#define TO_ALL(T, name, operation, to, count) \
  shmem_##name##_##operation##_to_all((T*)to, (T*)source, count, SET, (T*)work, sync_words)

#define BITS(T, name, CALL) \
  REDUCES(T, name, CALL, and, 2) REDUCES(T, name, CALL, or, 7) REDUCES(T, name, CALL, xor, 6)
#define ORDER(T, name, CALL)                                                               \
  REDUCES(T, name, CALL, max, 7)                                                           \
  REDUCES(T, name, CALL, min, 2) * (T*)source = (T)(own - 1), CALL(T, name, max, dest, 1); \
  EXPECT(*(T*)dest == ((T)-1 > 1 ? (T)-1 : 1));
#define ARITHMETIC(T, name, CALL) REDUCES(T, name, CALL, sum, 12) REDUCES(T, name, CALL, prod, 42)
#define TEAM_BITS(T, name) BITS(T, name, REDUCE)
#define TEAM_NUMBERS(T, name) ORDER(T, name, REDUCE) ARITHMETIC(T, name, REDUCE)
#define SET_BITS(T, name) BITS(T, name, TO_ALL)
#define SET_NUMBERS(T, name) ORDER(T, name, TO_ALL) ARITHMETIC(T, name, TO_ALL)
#define BOTH_COMPLEX(T, name)                                                           \
  ARITHMETIC(T, name, REDUCE)                                                           \
  ARITHMETIC(T, name, TO_ALL) * (T*)source = I, REDUCE_GENERIC(T, name, prod, dest, 1); \
  EXPECT(*(T*)dest == -I);

static void team_reductions(void) {
  BITWISE(TEAM_BITS) STANDARD(TEAM_NUMBERS) COMPLEX(BOTH_COMPLEX)
}
static void set_reductions(void) {
  CLASSIC(SET_BITS) UNSIGNED(SET_BITS) CLASSIC(SET_NUMBERS) UNSIGNED(SET_NUMBERS) REAL(SET_NUMBERS)
}
static void generic_reductions(void) {
  BITS(int16_t, , REDUCE_GENERIC) ORDER(char, , REDUCE_GENERIC) ARITHMETIC(float, , REDUCE_GENERIC)
}

static void barriers(void) {
  static int token;
  const int neighbour = (me + 2) % (2 * members);
  shmem_int_p(&token, 1, neighbour);
  shmem_barrier(SET, sync_words);
  EXPECT(token == 1);
  shmem_sync(SET, sync_words);
  shmem_int_p(&token, 2, neighbour);
  shmem_quiet();
  EXPECT(shmem_team_sync(team) == 0);
  EXPECT(token == 2 && sync_words[0] == SHMEM_SYNC_VALUE);
}

int main(void) {
  start_test();
  EXPECT(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, members, NULL, 0, &team) == 0);
  own = shmem_team_my_pe(team);
  if (me % 2 == 0) {
    barriers();
    moves();
    team_reductions();
    set_reductions();
    generic_reductions();
  } else {
    EXPECT(team == SHMEM_TEAM_INVALID && shmem_team_sync(team) != 0);
  }
  shmem_team_destroy(team);
  shmem_finalize();
  return 0;
}
