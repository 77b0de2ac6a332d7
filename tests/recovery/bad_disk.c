/* Preloaded, it makes the disk misbehave, as the environment says.
 *
 *   TEST_FSYNC_ERRNO=N   Flushing a file fails with this number.
 *   TEST_STALL_AT=TEXT   Renaming a manifest whose path holds the text makes the file "stalled",
 *                        and waits for SIGUSR1 or a file "wake". Only the first to get there does.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int descriptor) {
  const char* number = getenv("TEST_FSYNC_ERRNO");
  if (!number) return (int)syscall(SYS_fsync, descriptor);
  errno = atoi(number);
  return -1;
}

static struct sigaction kits_action;
static _Atomic int is_signaled;

/* The thread that renames does not get signals itself. */
static void note_signal(int number) {
  if (kits_action.sa_handler != SIG_DFL) kits_action.sa_handler(number);
  is_signaled = 1;
}

int rename(const char* from, const char* to) {
  const char* text = getenv("TEST_STALL_AT");
  if (text && strstr(from, text) && strstr(from, "manifest") &&
      open("stalled", O_CREAT | O_EXCL, 0666) >= 0) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_signal}, &kits_action);
    while (access("wake", F_OK) != 0 && !is_signaled) usleep(20000);
  }
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
