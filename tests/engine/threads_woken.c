/* Each thread blocks in another kind of call. A death, or a revoke, wakes them all. */
// run: -n 2 -- death
// run: -n 2 -- revoke
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum Call {
  RECEIVE,
  WILDCARD,
  PROBE,
  MATCHED_PROBE,
  SYNCHRONOUS_SEND,
  LARGE_SEND,
  WAIT_FOR_ANY,
  PARTITIONED,
  DETACH,
  BARRIER,
  ALLREDUCE,
  NONBLOCKING,
  SPLIT,
  CREATE_GROUP,
  FENCE,
  FILE_CALL,
  AGREE, /* A revoke does not end this one. */
  CALLS
};
enum { LARGE = 1 << 20 };

static MPI_Comm comms[CALLS];
static MPI_Win window;
static MPI_File file;
static MPI_Group everyone;
static char large[LARGE];
static pthread_barrier_t ready;
static int expected;

static int block_in(enum Call call, MPI_Comm comm) {
  MPI_Request request;
  MPI_Message message;
  MPI_Comm made;
  int number = 1;
  void* buffer;
  switch (call) {
    case RECEIVE:
      return MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
    case WILDCARD:
      return MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    case PROBE:
      return MPI_Probe(1, 0, comm, MPI_STATUS_IGNORE);
    case MATCHED_PROBE:
      return MPI_Mprobe(MPI_ANY_SOURCE, 0, comm, &message, MPI_STATUS_IGNORE);
    case SYNCHRONOUS_SEND:
      return MPI_Ssend(NULL, 0, MPI_INT, 1, 0, comm);
    case LARGE_SEND:
      return MPI_Send(large, LARGE, MPI_CHAR, 1, 0, comm);
    case WAIT_FOR_ANY:
      OK(MPI_Irecv(NULL, 0, MPI_INT, 1, 0, comm, &request));
      return MPI_Waitany(1, &request, &number, MPI_STATUS_IGNORE);
    case PARTITIONED:
      OK(MPI_Precv_init(&number, 1, 1, MPI_INT, 1, 0, comm, MPI_INFO_NULL, &request));
      OK(MPI_Start(&request));
      return MPI_Wait(&request, MPI_STATUS_IGNORE);
    case DETACH:
      /* The send may succeed, and the detach reports nothing: what counts is that it returns. */
      OK(MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0));
      (void)MPI_Bsend(large, LARGE, MPI_CHAR, 1, 0, comm);
      OK(MPI_Comm_detach_buffer(comm, &buffer, &number));
      return MPI_Ssend(NULL, 0, MPI_INT, 1, 0, comm);
    case BARRIER:
      return MPI_Barrier(comm);
    case ALLREDUCE:
      return MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_SUM, comm);
    case NONBLOCKING:
      OK(MPI_Ibcast(&number, 1, MPI_INT, 1, comm, &request));
      return MPI_Wait(&request, MPI_STATUS_IGNORE);
    case SPLIT:
      return MPI_Comm_split(comm, 0, 0, &made);
    case CREATE_GROUP:
      return MPI_Comm_create_group(comm, everyone, 0, &made);
    case FENCE:
      return MPI_Win_fence(0, window);
    case FILE_CALL:
      return MPI_File_set_size(file, 0);
    default:
      return MPIX_Comm_agree(comm, &number);
  }
}

static void* wait_in_vain(void* argument) {
  const enum Call call = (enum Call)((MPI_Comm*)argument - comms);
  pthread_barrier_wait(&ready);
  const int code = block_in(call, comms[call]);
  if (code != expected) fprintf(stderr, "in call %d\n", (int)call);
  CHECK_CLASS(code, expected);
  return NULL;
}

static void make_objects(void) {
  char path[] = "/tmp/bulkhead-threads-XXXXXX";
  int rank, *memory;
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_group(MPI_COMM_WORLD, &everyone));
  for (int call = 0; call < CALLS; call++) OK(MPI_Comm_dup(MPI_COMM_WORLD, &comms[call]));
  /* By then it goes through shared memory. */
  for (int i = 0; i < 5; i++) OK(block_in(ALLREDUCE, comms[ALLREDUCE]));
  OK(MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window));
  OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
  if (rank == 0) CHECK(close(mkstemp(path)) == 0);
  OK(MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD));
  OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == 0) CHECK(unlink(path) == 0);
}

int main(int argc, char** argv) {
  pthread_t threads[CALLS];
  int provided, rank;
  const int dies = argc > 1 && strcmp(argv[1], "death") == 0, count = dies ? CALLS : AGREE;
  OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  make_objects();
  if (rank == 0) {
    expected = dies ? MPIX_ERR_PROC_FAILED : MPIX_ERR_REVOKED;
    pthread_barrier_init(&ready, NULL, count + 1);
    for (int i = 0; i < count; i++) {
      CHECK_EQ(pthread_create(&threads[i], NULL, wait_in_vain, &comms[i]), 0);
    }
    pthread_barrier_wait(&ready);
    OK(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD));
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  } else {
    OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    usleep(50000); /* The answers are the same if the threads are not asleep yet. */
    if (dies) raise(SIGKILL);
    for (int i = 0; i < count; i++) OK(MPIX_Comm_revoke(comms[i]));
    OK(MPIX_Win_revoke(window));
    OK(MPIX_File_revoke(file));
  }
  return MPI_Finalize();
}
