/* One pattern at sizes from 0 B to 16 MiB, for any MPI. Prints one "bytes/distance microseconds"
 * line a size. Usage: sizes PATTERN [SMALLEST LARGEST]
 *
 * Between the powers of two come odd sizes, in buffers that start off a cache line. Where a buffer
 * holds a block for each rank, the size is a block's, and the buffer is at most 32 MiB. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "timing.h"

enum { LARGEST = 16 << 20, BUFFER = 2 * LARGEST };
#define WORLD MPI_COMM_WORLD

static int rank, size;
static char *out, *in;

static void pingpong(int bytes) {
  const int peer = rank ^ 1;
  if (peer == size) return;
  if (rank < peer) MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
  MPI_Recv(in, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank > peer) MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
}

/* With both neighbours on a ring. */
static void exchange(int bytes) {
  const int left = (rank + size - 1) % size, right = (rank + 1) % size;
  MPI_Request requests[4];
  MPI_Irecv(in, bytes, MPI_BYTE, left, 0, WORLD, &requests[0]);
  MPI_Irecv(in + bytes, bytes, MPI_BYTE, right, 1, WORLD, &requests[1]);
  MPI_Isend(out, bytes, MPI_BYTE, right, 0, WORLD, &requests[2]);
  MPI_Isend(out + bytes, bytes, MPI_BYTE, left, 1, WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static int next_root(void) {
  static int root;
  return root = (root + 1) % size;
}
static void bcast(int bytes) { MPI_Bcast(in, bytes, MPI_BYTE, next_root(), WORLD); }
static void reduce(int bytes) {
  MPI_Reduce(out, in, bytes / 4, MPI_FLOAT, MPI_SUM, next_root(), WORLD);
}
static void allreduce(int bytes) { MPI_Allreduce(out, in, bytes / 4, MPI_FLOAT, MPI_SUM, WORLD); }
static void allgather(int bytes) {
  MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
}
static void alltoall(int bytes) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }
static void reduce_scatter(int bytes) {
  MPI_Reduce_scatter_block(out, in, bytes / 4, MPI_FLOAT, MPI_SUM, WORLD);
}

static const struct Pattern {
  const char* name;
  void (*step)(int);
  int unit, has_blocks, operations;
} patterns[] = {
    {"pingpong", pingpong, 1, 0, 2},   {"exchange", exchange, 1, 0, 1},
    {"bcast", bcast, 1, 0, 1},         {"reduce", reduce, 4, 0, 1},
    {"allreduce", allreduce, 4, 0, 1}, {"allgather", allgather, 1, 1, 1},
    {"alltoall", alltoall, 1, 1, 1},   {"reduce_scatter", reduce_scatter, 4, 1, 1},
};

/* A virtual machine's cores share a cache at one moment and not at the next, which changes most
 * times severalfold. Two ranks with a core each can tell from the travel time of a cache line. */
static atomic_long* line;

static const char* distance(void) {
  enum { TRIPS = 200, MOST_NEAR_NANOSECONDS = 160 };
  static long turn;
  if (!line) return "unknown";
  double seconds = 0;
  MPI_Barrier(WORLD);
  for (int trip = -10; trip < TRIPS; trip++, turn += 2) {
    if (trip == 0) seconds = -MPI_Wtime();
    while (atomic_load(line) != turn + rank) continue;
    atomic_store_explicit(line, turn + rank + 1, memory_order_release);
  }
  seconds += MPI_Wtime();
  MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, WORLD);
  return seconds * 1e9 / (2 * TRIPS) <= MOST_NEAR_NANOSECONDS ? "near" : "far";
}

static MPI_Win share_a_line(void) {
  MPI_Win window;
  MPI_Aint bytes;
  int unit;
  MPI_Win_allocate_shared(rank == 0 ? 64 : 0, 1, MPI_INFO_NULL, WORLD, &line, &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, &line);
  if (rank == 0) atomic_store(line, 0);
  return window;
}

static void sweep(const struct Pattern* pattern, long smallest, long largest) {
  char *out_base = aligned_alloc(4096, BUFFER + 4096),
       *in_base = aligned_alloc(4096, BUFFER + 4096);
  memset(out_base, 0, BUFFER + 4096), memset(in_base, 0, BUFFER + 4096);
  const long unit = pattern->unit;
  for (long power = 0; power <= LARGEST; power = power ? 2 * power : unit) {
    for (int odd = 0; odd <= (power >= 8 * unit); odd++) {
      const long bytes = odd ? power * 3 / 2 - unit : power;
      if (bytes < smallest || bytes > largest || (pattern->has_blocks && bytes * size > BUFFER)) {
        continue;
      }
      out = out_base + odd * 3 * unit, in = in_base + odd * 5 * unit;
      /* Some libraries set things up during the first few calls. */
      for (int i = 0; i < 32 && bytes <= 1 << 17; i++) pattern->step((int)bytes);
      const char* before = distance();
      const double time = step_microseconds(WORLD, pattern->step, (int)bytes, 0.001);
      const char* during = strcmp(before, distance()) == 0 ? before : "changing";
      if (rank == 0)
        printf("%ld/%s %.4f\n", bytes, during, time / pattern->operations), fflush(stdout);
    }
  }
  free(out_base), free(in_base);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  for (size_t i = 0; argc > 1 && i < sizeof patterns / sizeof *patterns; i++) {
    if (strcmp(argv[1], patterns[i].name) != 0) continue;
    MPI_Win window =
        size == 2 && sysconf(_SC_NPROCESSORS_ONLN) >= 2 ? share_a_line() : MPI_WIN_NULL;
    sweep(&patterns[i], argc > 3 ? atol(argv[2]) : 0, argc > 3 ? atol(argv[3]) : LARGEST);
    if (window != MPI_WIN_NULL) MPI_Win_free(&window);
    return MPI_Finalize();
  }
  fprintf(stderr, "usage: sizes PATTERN [SMALLEST LARGEST]\n");
  return MPI_Abort(WORLD, 2);
}
