/* UCX and libfabric are loaded only when they are used, and leave the program's signals and
 * environment alone. */
// run: BULKHEAD_TRANSPORTS=auto -n 2 -- neither
// run: BULKHEAD_TRANSPORTS=ucx,ofi,tcp -n 2 -- neither
// run: BULKHEAD_TRANSPORTS=ucx UCX_TLS=tcp,self UCX_NET_DEVICES=lo -n 2 -- ucx
// run: BULKHEAD_TRANSPORTS=ofi FI_PROVIDER=tcp -n 2 -- ofi
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

static int is_mapped(const char* library) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[4096];
  int found = 0;
  while (fgets(line, sizeof line, maps)) found |= strstr(line, library) != NULL;
  fclose(maps);
  return found;
}

static int network_variables(void) {
  int count = 0;
  for (char** variable = environ; *variable; ++variable) {
    count += !strncmp(*variable, "UCX_", 4) || !strncmp(*variable, "FI_", 3);
  }
  return count;
}

/* Bulkhead has a handler of its own, which prints the stack of a crash. */
static int is_in_bulkhead(void (*handler)(int)) {
  Dl_info place;
  return dladdr((void*)handler, &place) && strstr(place.dli_fname, "libmpi_abi") != NULL;
}

int main(int argc, char** argv) {
  const int signals[] = {SIGHUP, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPIPE, SIGINT, SIGTERM};
  enum { SIGNALS = sizeof signals / sizeof *signals };
  struct sigaction before[SIGNALS], after;
  for (int i = 0; i < SIGNALS; ++i) sigaction(signals[i], NULL, &before[i]);
  const int variables = network_variables();

  OK(MPI_Init(&argc, &argv));
  OK(MPI_Barrier(MPI_COMM_WORLD));

  CHECK_EQ(is_mapped("libucp.so"), strcmp(argv[1], "ucx") == 0);
  CHECK_EQ(is_mapped("libfabric.so"), strcmp(argv[1], "ofi") == 0);
  CHECK_EQ(network_variables(), variables);
  for (int i = 0; i < SIGNALS; ++i) {
    sigaction(signals[i], NULL, &after);
    CHECK(after.sa_handler == before[i].sa_handler || is_in_bulkhead(after.sa_handler));
  }
  return MPI_Finalize();
}
