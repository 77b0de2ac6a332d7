/* Preloaded in Debian's MPICH, which otherwise spins through its time slice when ranks outnumber
 * cores. Its progress loop calls this function of UCX's. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void* worker) {
  static unsigned (*original)(void*);
  if (!original) *(void**)&original = dlsym(RTLD_NEXT, "ucp_worker_progress");
  const unsigned events = original(worker);
  if (events == 0) sched_yield();
  return events;
}
