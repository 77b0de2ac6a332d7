// Every put and get, for every type and size, to the heap and to static data.
// run: -n 1
// run: -n 3
#include "expect.h"

enum { room = 256 };
static _Alignas(16) unsigned char static_area[room];
static uint64_t arrivals;
static unsigned char* area;
static _Alignas(16) unsigned char out[room], in[room];
static shmem_ctx_t ctx;

static unsigned char pattern(int pe, size_t index) { return (unsigned char)(1 + 7 * pe + index); }

static void prepare(int filled) {
  for (size_t i = 0; i < room; ++i) out[i] = pattern(me, i), area[i] = filled ? out[i] : 0;
  memset(in, 0, room);
  arrivals = 0;
  shmem_sync_all();
}

// Three elements have come, `to` and `from` elements apart, and nothing else has.
static void verify(const unsigned char* found, int pe, size_t size, size_t to, size_t from) {
  for (size_t i = 0; i < room; ++i) {
    const size_t element = i / size;
    const int written = element % to == 0 && element / to < 3;
    EXPECT(found[i] == (written ? pattern(pe, element / to * from * size + i % size) : 0));
  }
}

static void verify_put(size_t size, size_t to, size_t from) {
  shmem_ctx_quiet(ctx);
  shmem_barrier_all();
  verify(area, previous, size, to, from);
}

static void verify_signal(size_t size) {
  EXPECT(shmem_signal_wait_until(&arrivals, SHMEM_CMP_GT, 0) == 5);
  EXPECT(shmem_signal_fetch(&arrivals) == 5);
  verify(area, previous, size, 1, 1);
  shmem_ctx_quiet(ctx);
  shmem_barrier_all();
}

static void verify_get(size_t size, size_t to, size_t from) {
  verify(in, next, size, to, from);
  shmem_sync_all();
}

#define CONTIGUOUS(T, size, CALL, name, put, get)                                           \
  prepare(0), CALL(name, put, (T*)area, (T*)out, 3, next), verify_put(size, 1, 1);          \
  prepare(0), CALL(name, put##_nbi, (T*)area, (T*)out, 3, next), verify_put(size, 1, 1);    \
  prepare(0),                                                                               \
      CALL(name, put##_signal, (T*)area, (T*)out, 3, &arrivals, 5, SHMEM_SIGNAL_SET, next); \
  verify_signal(size), prepare(0);                                                          \
  CALL(name, put##_signal_nbi, (T*)area, (T*)out, 3, &arrivals, 5, SHMEM_SIGNAL_ADD, next); \
  verify_signal(size);                                                                      \
  prepare(1), CALL(name, get, (T*)in, (T*)area, 3, next), verify_get(size, 1, 1);           \
  prepare(1), CALL(name, get##_nbi, (T*)in, (T*)area, 3, next);                             \
  shmem_quiet(), shmem_ctx_quiet(ctx), verify_get(size, 1, 1);

#define STRIDED(T, size, CALL, name, iput, iget)                                          \
  prepare(0), CALL(name, iput, (T*)area, (T*)out, 2, 3, 3, next), verify_put(size, 2, 3); \
  prepare(1), CALL(name, iget, (T*)in, (T*)area, 3, 2, 3, next), verify_get(size, 3, 2);

#define ALL_CALLS(T, name, CALL)                              \
  CONTIGUOUS(T, sizeof(T), CALL, name, put, get)              \
  STRIDED(T, sizeof(T), CALL, name, iput, iget)               \
  prepare(0), CALL(name, p, (T*)area, (T)(me + 3), next);     \
  shmem_ctx_quiet(ctx), shmem_barrier_all();                  \
  EXPECT(*(T*)area == (T)(previous + 3));                     \
  EXPECT(CALL(name, g, (const T*)area, next) == (T)(me + 3)); \
  shmem_sync_all();

#define BY_TYPE(T, name) ALL_CALLS(T, name, TYPED) ALL_CALLS(T, name, TYPED_CTX)
#define BY_GENERIC(T, name) ALL_CALLS(T, name, GENERIC) ALL_CALLS(T, name, GENERIC_CTX)
#define UNTYPED_CTX(name, call, ...) shmem_ctx_##call(ctx, __VA_ARGS__)
#define BY_SIZE(bits, CALL)                                \
  CONTIGUOUS(void, bits / 8, CALL, , put##bits, get##bits) \
  STRIDED(void, bits / 8, CALL, , iput##bits, iget##bits)
#define BY_SIZES(CALL) \
  BY_SIZE(8, CALL)     \
  BY_SIZE(16, CALL)    \
  BY_SIZE(32, CALL) BY_SIZE(64, CALL) BY_SIZE(128, CALL) CONTIGUOUS(void, 1, CALL, , putmem, getmem)

static void typed(void) { STANDARD(BY_TYPE) }
static void generic(void) { REAL(BY_GENERIC) }
static void sized(void) { BY_SIZES(GENERIC) BY_SIZES(UNTYPED_CTX) }

static void large_and_unaligned(void) {
  enum { room = 200000 };
  static char there[room], sent[room], fetched[room];
  for (int at = 0; at < room; ++at) sent[at] = (char)(1 + at % 113);
  for (int skew = 1; skew < 100; skew += 21) {
    const size_t bytes = room - 3 * skew;
    memset(there, 0, room);
    memset(fetched, 0, room);
    shmem_barrier_all();
    shmem_putmem(there + skew, sent, bytes, next);
    shmem_barrier_all();
    shmem_getmem(fetched + 2 * skew, there + skew, bytes, next);
    EXPECT(!there[skew - 1] && !memcmp(there + skew, sent, bytes) && !there[skew + bytes]);
    EXPECT(!fetched[2 * skew - 1] && !memcmp(fetched + 2 * skew, sent, bytes) &&
           !fetched[room - skew]);
    shmem_barrier_all();
  }
}

// The flag must not overtake the data, and the source is free once the put has returned.
static void large_and_ordered(void) {
  enum { count = 700000 };
  static int flag;
  int* data = shmem_malloc(count * sizeof *data);
  int* local = malloc(count * sizeof *local);
  for (int round = 1; round <= 2; ++round) {
    for (int i = 0; i < count; ++i) local[i] = i ^ round;
    shmem_int_put(data, local, count, next);
    memset(local, 0, count * sizeof *local);
    round == 1 ? shmem_fence() : shmem_ctx_fence(SHMEM_CTX_DEFAULT);
    shmem_int_atomic_set(&flag, round, next);
    shmem_int_wait_until(&flag, SHMEM_CMP_EQ, round);
    for (int i = count; i-- > 0;) EXPECT(data[i] == (i ^ round));
    shmem_barrier_all();
    shmem_int_iget(local, data + count - 1, 1, -7, count / 7, next);
    for (int i = 0; i < count / 7; ++i) EXPECT(local[i] == ((count - 1 - 7 * i) ^ round));
    shmem_barrier_all();
  }
  free(local);
  shmem_free(data);
}

int main(void) {
  start_test();
  EXPECT(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
  area = static_area;
  generic();
  sized();
  area = shmem_malloc(room);
  typed();
  large_and_ordered();
  large_and_unaligned();
  shmem_ctx_destroy(ctx);
  shmem_finalize();
  return 0;
}
