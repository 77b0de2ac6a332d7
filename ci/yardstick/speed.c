/* Failure-free speed of any MPI. Lower is better.
 * Usage: speed pair|crowd|wire   (pair and wire need exactly 2 ranks) */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "turns.h"

enum { KiB = 1024, MiB = 1024 * KiB, BUFFER = 16 * MiB, WINDOW = 64, DEPTH = 2048 };
#define WORLD MPI_COMM_WORLD

static int rank, size, peer;
static char *out, *in;
static MPI_Datatype strided;

static void exchange(int count, MPI_Datatype type) {
  if (rank == 0) MPI_Send(out, count, type, peer, 0, WORLD);
  MPI_Recv(in, count, type, peer, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(out, count, type, peer, 0, WORLD);
}
static void pingpong(int bytes) { exchange(bytes, MPI_BYTE); }
static void pingpong_strided(int count) { exchange(count, strided); }

/* The sender writes every message and the receiver reads it, as a real program does. */
static void pingpong_touched(int bytes) {
  static unsigned char stamp;
  stamp++;
  for (int turn = 0; turn < 2; turn++) {
    if (rank == turn) {
      memset(out, stamp, bytes);
      MPI_Send(out, bytes, MPI_BYTE, peer, 0, WORLD);
      continue;
    }
    MPI_Recv(in, bytes, MPI_BYTE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    int wrong = 0;
    for (int i = 0; i < bytes; i += 64) wrong |= (unsigned char)in[i] != stamp;
    if (wrong) MPI_Abort(WORLD, 3);
  }
}

static int messages_in_flight(int bytes) {
  return BUFFER / bytes < WINDOW ? BUFFER / bytes : WINDOW;
}
static void stream(int bytes) {
  MPI_Request requests[WINDOW];
  int count = messages_in_flight(bytes);
  for (int i = 0; i < count; i++) {
    if (rank == 0)
      MPI_Isend(out + (size_t)i * bytes, bytes, MPI_BYTE, 1, 0, WORLD, &requests[i]);
    else
      MPI_Irecv(in + (size_t)i * bytes, bytes, MPI_BYTE, 0, 0, WORLD, &requests[i]);
  }
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  if (rank == 0)
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
  else
    MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
}

/* Messages arrive in the reverse of the order in which their receives were posted. */
static void deep_match(int depth) {
  static MPI_Request requests[DEPTH];
  if (rank == 1)
    for (int i = 0; i < depth; i++) MPI_Irecv(in + 8 * i, 8, MPI_BYTE, 0, i, WORLD, &requests[i]);
  MPI_Barrier(WORLD);
  if (rank == 0)
    for (int i = depth - 1; i >= 0; i--) MPI_Send(out, 8, MPI_BYTE, 1, i, WORLD);
  else
    MPI_Waitall(depth, requests, MPI_STATUSES_IGNORE);
}

static void barrier(int unused) { (void)unused, MPI_Barrier(WORLD); }
static void allreduce(int bytes) { MPI_Allreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD); }
static void alltoall(int bytes) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }
static void bcast(int bytes) {
  static int root;
  MPI_Bcast(in, bytes, MPI_BYTE, root = (root + 1) % size, WORLD);
}
static void iallreduce(int bytes) {
  MPI_Request request;
  MPI_Iallreduce(out, in, bytes / 8, MPI_DOUBLE, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}
static void comm_dup(int unused) {
  MPI_Comm copy;
  (void)unused, MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_free(&copy);
}

static MPI_Win window;
static void put_flush(int bytes) {
  if (rank == 0)
    MPI_Put(out, bytes, MPI_BYTE, 1, 0, bytes, MPI_BYTE, window), MPI_Win_flush(1, window);
}
static void fetch_add(int unused) {
  long one = 1, old;
  (void)unused;
  if (rank == 0)
    MPI_Fetch_and_op(&one, &old, MPI_LONG, 1, 0, MPI_SUM, window), MPI_Win_flush(1, window);
}
static void window_rows(void) {
  void* base;
  MPI_Win_allocate(KiB, 1, MPI_INFO_NULL, WORLD, &base, &window);
  MPI_Win_lock_all(0, window);
  row("put_flush_8B", put_flush, 8, 1);
  row("fetch_add", fetch_add, 0, 1);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void pair_rows(void) {
  row("latency_8B", pingpong, 8, 2);
  row("latency_1KiB", pingpong_touched, KiB, 2);
  row("latency_64KiB", pingpong_touched, 64 * KiB, 2);
  row("latency_4MiB", pingpong_touched, 4 * MiB, 2);
  row("stream_8B", stream, 8, messages_in_flight(8));
  row("stream_1MiB", stream, MiB, messages_in_flight(MiB));
  MPI_Type_vector(16 * KiB, 1, 4, MPI_DOUBLE, &strided);
  MPI_Type_commit(&strided);
  row("strided_128KiB", pingpong_strided, 1, 2);
  MPI_Type_free(&strided);
  row("match_2048_deep", deep_match, DEPTH, DEPTH);
  row("barrier", barrier, 0, 1);
  row("allreduce_8B", allreduce, 8, 1);
  row("allreduce_1MiB", allreduce, MiB, 1);
  row("iallreduce_8B", iallreduce, 8, 1);
  row("bcast_1MiB", bcast, MiB, 1);
  row("alltoall_64KiB", alltoall, 64 * KiB, 1);
  row("comm_dup", comm_dup, 0, 1);
  window_rows();
}

static void crowd_rows(void) {
  row("barrier", barrier, 0, 1);
  row("allreduce_8B", allreduce, 8, 1);
  row("allreduce_1MiB", allreduce, MiB, 1);
  row("alltoall_1KiB", alltoall, KiB, 1);
}

static void wire_rows(void) {
  row("latency_8B", pingpong, 8, 2);
  row("stream_8B", stream, 8, messages_in_flight(8));
  row("stream_1MiB", stream, MiB, messages_in_flight(MiB));
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  peer = 1 - rank;
  out = aligned_alloc(4096, BUFFER), in = aligned_alloc(4096, BUFFER);
  memset(out, 0, BUFFER), memset(in, 0, BUFFER);
  const char* set = argc > 1 ? argv[1] : "";
  if (!strcmp(set, "crowd"))
    crowd_rows();
  else if (!strcmp(set, "pair") && size == 2)
    pair_rows();
  else if (!strcmp(set, "wire") && size == 2)
    wire_rows();
  else
    fprintf(stderr, "usage: speed pair|crowd|wire (pair and wire on 2 ranks)\n"),
        MPI_Abort(WORLD, 2);
  no_more_rows();
  return MPI_Finalize();
}
