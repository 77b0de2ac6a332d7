/* What is pinned on a verbs device, and what happens when no more can be. ci/rdma runs these,
 * linked with -rdynamic. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>

#include "ft/faults.h"

enum { BYTES = 1 << 20 };
static char* watched;
static int registrations;

/* UCX and libfabric come here in place of libibverbs, whose first function calls its second. */
static void* register_for_real(void* domain, char* address, size_t bytes, uint64_t base,
                               unsigned access) {
  void* (*real)(void*, void*, size_t, uint64_t, unsigned);
  *(void**)&real = dlsym(dlopen("libibverbs.so.1", RTLD_LAZY), "ibv_reg_mr_iova2");
  registrations += watched >= address && watched < address + bytes;
  return real(domain, address, bytes, base, access);
}
void* ibv_reg_mr(void* domain, void* address, size_t bytes, int access) {
  return register_for_real(domain, address, bytes, (uintptr_t)address, (unsigned)access);
}
void* ibv_reg_mr_iova2(void* domain, void* address, size_t bytes, uint64_t base, unsigned access) {
  return register_for_real(domain, address, bytes, base, access);
}

static void fill(char* buffer, size_t bytes, int round) {
  for (size_t at = 0; at < bytes; at += 509) buffer[at] = (char)(round + at);
}

static void check(const char* buffer, size_t bytes, int round) {
  for (size_t at = 0; at < bytes; at += 509) CHECK_EQ(buffer[at], (char)(round + at));
}

static void pass_watched(int round) {
  if (rank == 0) fill(watched, BYTES, round);
  if (rank == 0) OK(MPI_Send(watched, BYTES, MPI_BYTE, 1, 0, comm));
  if (rank == 1) OK(MPI_Recv(watched, BYTES, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE));
  check(watched, BYTES, round);
}

static void a_buffer_is_registered_once(void) {
  const int access = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;
  watched = mmap(NULL, BYTES, access, flags, -1, 0);
  for (int round = 0; round < 100; ++round) pass_watched(round);
  CHECK_EQ(registrations, 1);
  /* Other pages at the same address are not the ones in the cache. */
  CHECK_EQ(munmap(watched, BYTES), 0);
  CHECK(mmap(watched, BYTES, access, flags | MAP_FIXED, -1, 0) == watched);
  pass_watched(100);
  CHECK_EQ(registrations, 2);
}

/* As when MPI_Free_mem gives pages back, and MPI_Alloc_mem hands out the address again. */
static void removed_pages_are_forgotten(void) {
  watched = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pass_watched(1);
  CHECK_EQ(madvise(watched, BYTES, MADV_REMOVE), 0);
  pass_watched(2);
}

/* More than `ulimit -l` allows. */
static void too_much_is_copied(void) {
  const int bytes = 32 * BYTES;
  char *out = malloc(bytes), *in = malloc(bytes);
  fill(out, bytes, rank);
  OK(MPI_Sendrecv(out, bytes, MPI_BYTE, !rank, 0, in, bytes, MPI_BYTE, !rank, 0, comm,
                  MPI_STATUS_IGNORE));
  check(in, bytes, !rank);
  free(out);
  free(in);
}

MAIN(CASE(a_buffer_is_registered_once), CASE(removed_pages_are_forgotten), CASE(too_much_is_copied))
