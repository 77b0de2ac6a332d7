/* What the hardware allows, with no MPI: two processes pinned to cores 0 and 1.
 * Prints "name microseconds" lines under the names of the rows that they bound. */
#define _GNU_SOURCE
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MiB = 1 << 20, LINE_TRIPS = 500000, SOCKET_TRIPS = 10000, COPIES = 320, SLOTS = 64 };

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

/* One cache line each way, taken in turn from a small ring, as a mailbox would. */
static double line_latency(int me, atomic_long* lines) {
  double start = now();
  for (long i = 1; i <= LINE_TRIPS; i++) {
    atomic_long *mine = lines + (me * SLOTS + i % SLOTS) * 16,
                *theirs = lines + (!me * SLOTS + i % SLOTS) * 16;
    if (me == 0) atomic_store_explicit(mine, i, memory_order_release);
    while (atomic_load_explicit(theirs, memory_order_acquire) != i) {
    }
    if (me == 1) atomic_store_explicit(mine, i, memory_order_release);
  }
  return (now() - start) / LINE_TRIPS / 2;
}

static double socket_latency(int me, int fd) {
  char word[8] = {0};
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  double start = now();
  for (int i = 0; i < SOCKET_TRIPS; i++) {
    if (me == 0) send(fd, word, sizeof word, 0);
    while (recv(fd, word, sizeof word, MSG_DONTWAIT) < 0) {
    }
    if (me == 1) send(fd, word, sizeof word, 0);
  }
  return (now() - start) / SOCKET_TRIPS / 2;
}

static double one_core_copy(void) {
  char *from = memset(malloc(16 * MiB), 1, 16 * MiB), *to = memset(malloc(16 * MiB), 2, 16 * MiB);
  void* (*volatile copy)(void*, const void*, size_t) = memcpy;
  double start = now();
  for (int i = 0; i < COPIES; i++) copy(to + i % 16 * MiB, from + i % 16 * MiB, MiB);
  return (now() - start) / COPIES;
}

int main(void) {
  atomic_long* lines = mmap(NULL, MiB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t length = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, (void*)&address, length) || listen(listener, 1) ||
      getsockname(listener, (void*)&address, &length) || connect(client, (void*)&address, length))
    return perror("loopback"), 1;
  int server = accept(listener, NULL, NULL), me = fork() == 0;
  cpu_set_t core;
  CPU_ZERO(&core);
  CPU_SET(me, &core);
  sched_setaffinity(0, sizeof core, &core);

  double line = line_latency(me, lines), wire = socket_latency(me, me ? client : server);
  if (me == 0)
    printf("pair.latency_8B %.4f\ntcp.latency_8B %.4f\npair.stream_1MiB %.2f\n", line, wire,
           one_core_copy());
  return 0;
}
