/* What applications do, on two ranks of any MPI. Data is written before it is sent, as theirs is.
 * Usage: patterns node|network   (the second leaves out what does not communicate, and windows) */
#define _POSIX_C_SOURCE 200809L
#include <string.h>

#include "turns.h"

enum { KiB = 1024, BUFFER = 4096 * KiB, FACES = 6, SIDE = 34, POLLED = 64 };
#define WORLD MPI_COMM_WORLD

static int rank, peer;
static char *out, *in;
static MPI_Request requests[2 * POLLED];

static void write_out(int bytes) {
  static unsigned char stamp;
  memset(out, ++stamp, bytes);
}

/* Halos */

static void halo(int bytes) {
  for (long face = 0; face < FACES; face++) {
    MPI_Irecv(in + face * bytes, bytes, MPI_BYTE, peer, (int)face, WORLD, &requests[face]);
  }
  write_out(FACES * bytes);
  for (long face = 0; face < FACES; face++) {
    MPI_Isend(out + face * bytes, bytes, MPI_BYTE, peer, (int)face, WORLD, &requests[FACES + face]);
  }
  MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
}

static void sendrecv(int bytes) {
  write_out(bytes);
  MPI_Sendrecv(out, bytes, MPI_BYTE, peer, 0, in, bytes, MPI_BYTE, peer, 0, WORLD,
               MPI_STATUS_IGNORE);
}

static MPI_Datatype face_of_cube(int axis) {
  int sizes[] = {SIDE, SIDE, SIDE}, part[] = {SIDE - 2, SIDE - 2, SIDE - 2}, start[] = {1, 1, 1};
  MPI_Datatype type;
  part[axis] = 1;
  MPI_Type_create_subarray(3, sizes, part, start, MPI_ORDER_C, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

static MPI_Datatype faces[3];
static void subarray_halo(int axes) {
  for (int axis = 0; axis < axes; axis++) {
    MPI_Sendrecv(out, 1, faces[axis], peer, 0, in, 1, faces[axis], peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
  }
}

static void persistent_halo(int bytes) {
  write_out(FACES * bytes);
  MPI_Startall(2 * FACES, requests);
  MPI_Waitall(2 * FACES, requests, MPI_STATUSES_IGNORE);
}

static void persistent_row(const char* name, int bytes) {
  for (long face = 0; face < FACES; face++) {
    MPI_Recv_init(in + face * bytes, bytes, MPI_BYTE, peer, (int)face, WORLD, &requests[face]);
    MPI_Send_init(out + face * bytes, bytes, MPI_BYTE, peer, (int)face, WORLD,
                  &requests[FACES + face]);
  }
  row(name, persistent_halo, bytes, 1);
  for (int i = 0; i < 2 * FACES; i++) MPI_Request_free(&requests[i]);
}

static MPI_Comm ring;
static void neighbours(int bytes) {
  write_out(2 * bytes);
  MPI_Neighbor_alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, ring);
}

/* Particles, probes and polling */

static void receive_probed(void) {
  MPI_Status status;
  int bytes;
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  MPI_Recv(in, bytes, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
}

static void particles(int most) {
  static int turn;
  const int bytes = 56 * (1 + turn++ * 37 % most);
  write_out(bytes);
  MPI_Isend(out, bytes, MPI_BYTE, peer, 0, WORLD, requests);
  receive_probed();
  MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void probed_synchronous(int bytes) {
  MPI_Issend(out, bytes, MPI_BYTE, peer, 0, WORLD, requests);
  receive_probed();
  MPI_Wait(requests, MPI_STATUS_IGNORE);
}

static void poll_many(int count) {
  int done, index;
  for (long i = 0; i < count; i++) {
    MPI_Irecv(in + 8 * i, 8, MPI_BYTE, peer, (int)i, WORLD, &requests[i]);
  }
  for (int i = 0; i < count; i++) {
    MPI_Send(out, 8, MPI_BYTE, peer, i, WORLD);
    do MPI_Testany(count, requests, &index, &done, MPI_STATUS_IGNORE);
    while (!done);
  }
}

static void test_in_vain(int times) {
  int done;
  MPI_Irecv(in, 8, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, requests);
  for (int i = 0; i < times; i++) MPI_Test(requests, &done, MPI_STATUS_IGNORE);
  MPI_Cancel(requests);
  MPI_Wait(requests, MPI_STATUS_IGNORE);
}

/* Collectives */

static void allgatherv(int bytes) {
  const int counts[] = {bytes, bytes / 2}, starts[] = {0, bytes};
  write_out(counts[rank]);
  MPI_Allgatherv(out, counts[rank], MPI_BYTE, in, counts, starts, MPI_BYTE, WORLD);
}

static void alltoallv(int bytes) {
  const int counts[] = {bytes >> rank, bytes >> peer}, starts[] = {0, bytes};
  write_out(2 * bytes);
  MPI_Alltoallv(out, counts, starts, MPI_BYTE, in, counts, starts, MPI_BYTE, WORLD);
}

static void gatherv_scatterv(int bytes) {
  const int counts[] = {bytes / 2, bytes}, starts[] = {0, bytes};
  write_out(counts[rank]);
  MPI_Gatherv(out, counts[rank], MPI_BYTE, in, counts, starts, MPI_BYTE, 0, WORLD);
  MPI_Scatterv(in, counts, starts, MPI_BYTE, out, counts[rank], MPI_BYTE, 0, WORLD);
}

/* The barrier keeps rank 0, which only sends, from running ahead. */
static void scan(int count) {
  MPI_Exscan(out, in, count, MPI_LONG, MPI_SUM, WORLD);
  MPI_Barrier(WORLD);
}

static void keep_larger(void* from, void* to, int* count, MPI_Datatype* type) {
  long *left = from, *right = to;
  (void)type;
  for (int i = 0; i < *count; i++) right[i] = left[i] > right[i] ? left[i] : right[i];
}

static MPI_Op own_operation;
static void own_allreduce(int count) {
  MPI_Allreduce(out, in, count, MPI_LONG, own_operation, WORLD);
}
static void maxloc(int count) { MPI_Allreduce(out, in, count, MPI_2INT, MPI_MAXLOC, WORLD); }

/* Windows on memory from malloc */

static MPI_Win window;
static void put_fence(int bytes) {
  write_out(bytes);
  MPI_Put(out, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, window);
  MPI_Win_fence(0, window);
}

static void get_fence(int bytes) {
  MPI_Get(out, bytes, MPI_BYTE, peer, 0, bytes, MPI_BYTE, window);
  MPI_Win_fence(0, window);
}

static void locked_accumulate(int count) {
  MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
  MPI_Accumulate(out, count, MPI_LONG, peer, 0, count, MPI_LONG, MPI_SUM, window);
  MPI_Win_unlock(peer, window);
}

/* Making and freeing */

static void make_vector(int count) {
  MPI_Datatype type;
  MPI_Type_vector(count, 1, 4, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  MPI_Type_free(&type);
}

static void make_subarray(int axis) {
  MPI_Datatype type = face_of_cube(axis);
  MPI_Type_free(&type);
}

static void split(int color) {
  MPI_Comm part;
  MPI_Comm_split(WORLD, color, peer, &part);
  MPI_Comm_free(&part);
}

static void make_window(int bytes) {
  MPI_Win made;
  MPI_Win_create(in, bytes, 1, MPI_INFO_NULL, WORLD, &made);
  MPI_Win_free(&made);
}

static void message_rows(void) {
  for (int axis = 0; axis < 3; axis++) faces[axis] = face_of_cube(axis);
  MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){1}, 0, &ring);
  MPI_Op_create(keep_larger, 1, &own_operation);
  row("halo_512B", halo, 512, 1);
  row("halo_32KiB", halo, 32 * KiB, 1);
  row("sendrecv_4KiB", sendrecv, 4 * KiB, 1);
  row("sendrecv_300KiB", sendrecv, 300 * KiB, 1);
  row("subarray_halo", subarray_halo, 3, 1);
  persistent_row("persistent_2KiB", 2 * KiB);
  row("neighbours_2KiB", neighbours, 2 * KiB, 1);
  row("particles", particles, 200, 1);
  row("probed_ssend", probed_synchronous, 8, 1);
  row("poll_many", poll_many, POLLED, POLLED);
  row("test_in_vain", test_in_vain, 100, 100);
  row("allgatherv_4KiB", allgatherv, 4 * KiB, 1);
  row("alltoallv_16KiB", alltoallv, 16 * KiB, 1);
  row("gatherv_scatterv", gatherv_scatterv, KiB, 1);
  row("exscan_8B", scan, 1, 1);
  row("own_operation", own_allreduce, 16, 1);
  row("maxloc", maxloc, 1, 1);
  row("split", split, 0, 1);
  MPI_Op_free(&own_operation);
  MPI_Comm_free(&ring);
  for (int axis = 0; axis < 3; axis++) MPI_Type_free(&faces[axis]);
}

static void node_rows(void) {
  row("make_vector", make_vector, 100, 1);
  row("make_subarray", make_subarray, 1, 1);
  row("make_window", make_window, 4 * KiB, 1);
  MPI_Win_create(in, BUFFER, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  row("put_fence_1KiB", put_fence, KiB, 1);
  row("get_fence_1MiB", get_fence, 1024 * KiB, 1);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  row("locked_accumulate", locked_accumulate, 16, 1);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &size);
  if (size != 2 || argc != 2) {
    fprintf(stderr, "usage, on 2 ranks: patterns node|network\n");
    MPI_Abort(WORLD, 2);
  }
  peer = 1 - rank;
  out = malloc(BUFFER), in = malloc(BUFFER);
  memset(out, 1, BUFFER), memset(in, 1, BUFFER);
  message_rows();
  if (strcmp(argv[1], "node") == 0) node_rows();
  no_more_rows();
  free(out), free(in);
  return MPI_Finalize();
}
