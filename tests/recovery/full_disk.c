/* Preloaded, it makes the disk seem full: flushing a file fails as it then would. */
#include <errno.h>
#include <unistd.h>

int fsync(int descriptor) {
  (void)descriptor;
  errno = ENOSPC;
  return -1;
}
