// The ways in which a job ends, for test_shmem.py. The last PE does what the argument says.
#include <signal.h>

#include "expect.h"

int main(int argc, char** argv) {
  static long symmetric;
  long local = 0;
  const char* what = argc > 1 ? argv[1] : "";
#define IS(name) (strcmp(what, name) == 0)
  if (IS("exit-before-init")) shmem_global_exit(9);
  if (IS("before-init")) shmem_barrier_all();
  start_test();
  if (IS("never-finalize")) return 0;
  if (IS("unequal-sizes")) shmem_malloc(8 + me);
  if (*what) shmem_barrier_all();
  if (me == pes - 1) {
    if (IS("global-exit")) printf("last words"), shmem_global_exit(7);
    if (IS("global-exit-0")) shmem_global_exit(0);
    if (IS("exit")) exit(5);
    if (IS("die")) raise(SIGKILL);
    if (IS("stack")) shmem_long_p(&local, 1, 0);
    if (IS("overrun")) shmem_getmem(&local, &symmetric, (size_t)1 << 40, 0);
    if (IS("bad-pe")) shmem_long_atomic_inc(&symmetric, pes);
    if (IS("bad-free")) shmem_free(&symmetric);
    if (IS("bad-context")) shmem_ctx_long_p(SHMEM_CTX_INVALID, &symmetric, 1, 0);
    if (IS("bad-comparison")) shmem_long_wait_until(&symmetric, 99, 0);
    if (IS("unheld-lock")) shmem_clear_lock(&symmetric);
  }
  if (*what) shmem_long_wait_until(&symmetric, SHMEM_CMP_NE, 0);
  shmem_finalize();
  shmem_finalize();
  return 0;
}
