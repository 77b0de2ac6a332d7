// Puts and gets that a network does itself still keep the order of a fence and of a signal, in
// static data and in a heap that grows.
// run: -n 3
#include <mpi.h>

#include "expect.h"

enum { longest = 1 << 18, rounds = 40 };
static _Alignas(8) unsigned char static_area[longest], out[longest], in[longest];
static uint64_t turn;

static MPI_T_pvar_session session;
static MPI_T_pvar_handle meter;

static void start_meter(void) {
  int number = 0, count = 0;
  EXPECT(MPI_T_init_thread(MPI_THREAD_SINGLE, &number) == MPI_SUCCESS);
  EXPECT(MPI_T_pvar_session_create(&session) == MPI_SUCCESS);
  EXPECT(MPI_T_pvar_get_index("accesses_by_key", MPI_T_PVAR_CLASS_COUNTER, &number) == MPI_SUCCESS);
  EXPECT(MPI_T_pvar_handle_alloc(session, number, NULL, &meter, &count) == MPI_SUCCESS);
  EXPECT(MPI_T_pvar_start(session, meter) == MPI_SUCCESS);
}

static unsigned long long accesses_by_key(void) {
  unsigned long long value = 0;
  EXPECT(MPI_T_pvar_read(session, meter, &value) == MPI_SUCCESS);
  return value;
}

static void pass_round(unsigned char* area) {
  const int has_keys = getenv("BULKHEAD_UCX_REMOTE_MEMORY") || getenv("BULKHEAD_OFI_REMOTE_MEMORY");
  const unsigned long long before = accesses_by_key();
  turn = 0;
  shmem_barrier_all();
  for (uint64_t round = 1; round <= rounds; ++round) {
    const size_t bytes = longest >> round % 12;
    memset(out, 0xff, bytes);
    shmem_putmem(area, out, bytes, next);
    shmem_uint64_p((uint64_t*)area, 0, next);
    shmem_fence();
    memset(out, (int)round, bytes);
    if (round % 2) {
      shmem_putmem_signal(area, out, bytes, &turn, round, SHMEM_SIGNAL_SET, next);
    } else {
      shmem_putmem_nbi(area, out, bytes, next);
      shmem_fence();
      shmem_uint64_p(&turn, round, next);
    }
    shmem_uint64_wait_until(&turn, SHMEM_CMP_EQ, round);
    EXPECT(memcmp(area, out, bytes) == 0);
    shmem_barrier_all();
    shmem_getmem(in, area, bytes, next);
    EXPECT(memcmp(in, out, bytes) == 0);
    shmem_barrier_all();
  }
  EXPECT(!has_keys || accesses_by_key() - before >= rounds);
}

int main(void) {
  start_test();
  start_meter();
  pass_round(static_area);
  pass_round(shmem_malloc(longest));
  EXPECT(shmem_malloc(16 << 20) != NULL);
  pass_round(shmem_malloc(longest));
  shmem_finalize();
  return 0;
}
