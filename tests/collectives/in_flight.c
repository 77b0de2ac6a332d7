/* Collectives that overlap each other, and outlive what they were given. */
// run: -n 5
// run: -n 2
// run: BULKHEAD_COLLECTIVE_NODE_SIZE=2 BULKHEAD_COLLECTIVE_SHARED_AFTER=1 -n 5
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <time.h>

#include "check.h"

enum { LONG = 20000 };
static int rank, size;
static pthread_t program_thread;

static void compute_for(long milliseconds) {
  nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
}

static void add_spaced(void* left, void* right, int* count, MPI_Datatype* type) {
  (void)type;
  CHECK(pthread_equal(pthread_self(), program_thread));
  for (int i = 0; i < 2 * *count; i += 2) ((int*)right)[i] += ((int*)left)[i];
}

/* The pause lets the service thread take over progress; it must leave the operation alone. */
static void objects_may_be_freed(void) {
  static int in[2 * LONG], out[2 * LONG];
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Op op;
  MPI_Request request;
  for (int i = 0; i < 2 * LONG; i++) in[i] = rank + i;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Op_create(add_spaced, 1, &op));
  OK(MPI_Iallreduce(in, out, LONG, type, op, comm, &request));
  OK(MPI_Type_free(&type));
  OK(MPI_Op_free(&op));
  OK(MPI_Comm_free(&comm));
  compute_for(150);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  for (int i = 0; i < 2 * LONG; i++) CHECK_EQ(out[i], i % 2 ? 0 : size * (size - 1) / 2 + size * i);
}

static void many_may_overlap(void) {
  enum { MANY = 60 };
  static int words[MANY][LONG];
  MPI_Request requests[MANY];
  for (int i = 0; i < 8; i++) {
    OK(MPI_Bcast(words[0], i % 2 ? 1 : LONG, MPI_INT, 0, MPI_COMM_WORLD));
  }
  for (int i = 0; i < MANY; i++) {
    int count = i % 3 ? 1 : LONG;
    words[i][count - 1] = i + rank;
    OK(i % 2 ? MPI_Ibcast(words[i], count, MPI_INT, i % size, MPI_COMM_WORLD, &requests[i])
             : MPI_Iallreduce(MPI_IN_PLACE, words[i], count, MPI_INT, MPI_MAX, MPI_COMM_WORLD,
                              &requests[i]));
    if (i % 16 == 15) OK(MPI_Barrier(MPI_COMM_WORLD));
  }
  for (int k = 0; k < MANY; k++) {
    int i = rank % 2 ? k : MANY - 1 - k;
    OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    CHECK_EQ(words[i][i % 3 ? 0 : LONG - 1], i + (i % 2 ? i % size : size - 1));
  }
}

static void persistent_ones_start_in_any_order(void) {
  int in[2] = {1, 100}, out[2];
  MPI_Request requests[2];
  for (int i = 0; i < 2; i++) {
    OK(MPI_Allreduce_init(&in[i], &out[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                          &requests[i]));
  }
  for (int round = 0; round < 5; round++, in[0]++, in[1]++) {
    OK(MPI_Start(&requests[rank % 2]));
    OK(MPI_Start(&requests[1 - rank % 2]));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK(out[0] == size * in[0] && out[1] == size * in[1]);
  }
  for (int i = 0; i < 2; i++) OK(MPI_Request_free(&requests[i]));
}

static void a_barrier_waits_for_each_rank(void) {
  for (int late = 0; late < size; late++) {
    MPI_Request request;
    int done = 0;
    if (rank != late) {
      OK(MPI_Ibarrier(MPI_COMM_WORLD, &request));
      for (int i = 0; i < 30; i++) OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
      CHECK(!done);
      OK(MPI_Send(NULL, 0, MPI_INT, late, 0, MPI_COMM_WORLD));
    } else {
      for (int i = 1; i < size; i++) {
        OK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
      }
      OK(MPI_Ibarrier(MPI_COMM_WORLD, &request));
    }
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  }
}

/* The root frees a communicator, and sets up shared memory for another, before a slow rank has
 * read its broadcast. */
static void shared_memory_outlives_its_communicator(void) {
  MPI_Comm comm, quick;
  int word = 0;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank == 1, 0, &quick));
  for (int i = 0; i < 8; i++) OK(MPI_Barrier(comm));
  if (rank == 1) compute_for(100);
  if (rank == 0) word = 42;
  OK(MPI_Bcast(&word, 1, MPI_INT, 0, comm));
  CHECK_EQ(word, 42);
  OK(MPI_Comm_free(&comm));
  for (int i = 0; i < 20; i++) OK(MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_BXOR, quick));
  OK(MPI_Comm_free(&quick));
}

static void messages_serve_when_shared_memory_is_used_up(void) {
  enum { COMMS = 24 };
  static int words[LONG];
  MPI_Comm comms[COMMS];
  for (int i = 0; i < COMMS; i++) {
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]));
    for (int use = 0; use < 5; use++) {
      words[LONG - 1] = rank == 0 ? i + use : -1;
      OK(MPI_Bcast(words, LONG, MPI_INT, 0, comms[i]));
      CHECK_EQ(words[LONG - 1], i + use);
    }
  }
  for (int i = 0; i < COMMS; i++) OK(MPI_Comm_free(&comms[i]));
}

/* Rank 0 starts none, so all wait in one queue. */
static void a_revoke_fails_all_that_are_queued_at_once(void) {
  enum { QUEUED = 200 };
  MPI_Comm comm;
  MPI_Request requests[QUEUED];
  MPI_Status statuses[QUEUED];
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  for (int i = 0; i < 8; i++) OK(MPI_Barrier(comm));
  for (int i = 0; rank > 0 && i < QUEUED; i++) OK(MPI_Ibarrier(comm, &requests[i]));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 0) {
    OK(MPIX_Comm_revoke(comm));
  } else {
    CHECK_CLASS(MPI_Waitall(QUEUED, requests, statuses), MPI_ERR_IN_STATUS);
    for (int i = 0; i < QUEUED; i++) CHECK_CLASS(statuses[i].MPI_ERROR, MPIX_ERR_REVOKED);
  }
  OK(MPI_Comm_free(&comm));
}

int main(int argc, char** argv) {
  program_thread = pthread_self();
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  objects_may_be_freed();
  many_may_overlap();
  persistent_ones_start_in_any_order();
  a_barrier_waits_for_each_rank();
  shared_memory_outlives_its_communicator();
  messages_serve_when_shared_memory_is_used_up();
  a_revoke_fails_all_that_are_queued_at_once();
  return MPI_Finalize();
}
