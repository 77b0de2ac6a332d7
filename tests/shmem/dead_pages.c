// A neighbour lets go of a dead PE's memory, unless the program has a pointer into it. A get that
// is under way then either fails or has the right data.
// run: BULKHEAD_TRANSPORTS=auto -n 3 -- get
// run: BULKHEAD_TRANSPORTS=auto -n 3 -- iget
#define _POSIX_C_SOURCE 200809L
#include <signal.h>

#include "expect.h"
#include "shared_mappings.h"

enum { BYTES = 32 << 20, VICTIM = 2, LENDER = 1 };
static long gets_begun;
static char copy[BYTES];

int main(int argc, char** argv) {
  start_test();
  shmemx_team_set_errhandler(SHMEM_TEAM_WORLD, SHMEMX_ERRORS_RETURN, NULL);
  char* block = memset(shmem_malloc(BYTES), 7, BYTES);
  const char* lent = me == LENDER ? shmem_ptr(block, VICTIM) : NULL;
  const long before = mapped_segment_bytes();
  shmem_barrier_all();
  if (me == VICTIM) {
    shmem_long_wait_until(&gets_begun, SHMEM_CMP_EQ, 2);
    raise(SIGKILL);
  }

  shmem_long_atomic_inc(&gets_begun, VICTIM);
  for (;;) {
    if (argc > 1 && strcmp(argv[1], "iget") == 0) {
      shmem_char_iget(copy, block, 64, 64, BYTES / 64, VICTIM);
    } else {
      shmem_getmem(copy, block, BYTES, VICTIM);
    }
    if (shmemx_last_error() != SHMEMX_SUCCESS) break;
    EXPECT(copy[0] == 7 && copy[BYTES - 64] == 7);
  }
  int count, flag = 1;
  EXPECT(shmemx_team_get_failed(SHMEM_TEAM_WORLD, 0, NULL, &count) == SHMEMX_SUCCESS && count == 1);
  EXPECT((before - mapped_segment_bytes() >= BYTES) == (me != LENDER));
  EXPECT(me != LENDER || lent[BYTES - 1] == 7);
  shmemx_team_agree(SHMEM_TEAM_WORLD, &flag);
  shmem_finalize();
  return 0;
}
