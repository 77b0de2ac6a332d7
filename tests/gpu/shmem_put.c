/* OpenSHMEM takes no device memory, and must say so. */
#include <shmem.h>

#include "gpu.h"

int main(void) {
  static long target;
  shmem_init();
  shmem_putmem(&target, buffer_make(DEVICE, 0, sizeof target).bytes, sizeof target, 0);
  shmem_finalize();
  return 0;
}
