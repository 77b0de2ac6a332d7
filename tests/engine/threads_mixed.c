/* Threads make, share and free every kind of object at once. Most of its worth is under
 * ThreadSanitizer. */
// run: -n 2
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 12, WORDS = 5000 };
static int rank, keyval;
static MPI_Comm own[THREADS];
static MPI_Info shared_info;
static MPI_Datatype shared_type;
static MPI_Request partitioned;
static int partitions[THREADS];
static pthread_barrier_t together;

static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  int size;
  OK(MPI_Type_size(*type, &size));
  for (int i = 0; i < *count; i++) ((int*)inout)[i] += ((int*)in)[i];
}

static void reduce_on_a_new_communicator(int thread) {
  MPI_Comm copy, half;
  MPI_Request request;
  MPI_Op op;
  int *value, found, sum = thread;
  OK(MPI_Comm_set_attr(own[thread], keyval, &rank));
  OK(MPI_Comm_idup(own[thread], &copy, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Comm_get_attr(copy, keyval, &value, &found));
  CHECK(found && value == &rank);
  OK(MPI_Comm_split(copy, 0, -rank, &half));
  OK(MPI_Op_create(add, 1, &op));
  OK(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, half, &request));
  OK(MPI_Op_free(&op));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  CHECK_EQ(sum, 2 * thread);
  OK(MPIX_Comm_agree(half, &found));
  OK(MPIX_Comm_revoke(half));
  OK(MPI_Comm_free(&copy));
  OK(MPIX_Comm_shrink(half, &copy));
  OK(MPI_Comm_free(&half));
  OK(MPI_Comm_free(&copy));
}

/* Any thread may take any message. */
static void exchange_with_a_shared_type(void) {
  int out[2 * WORDS] = {rank}, in[WORDS];
  MPI_Datatype spaced;
  MPI_Message message;
  MPI_Request request;
  OK(MPI_Type_vector(WORDS, 1, 2, shared_type, &spaced));
  OK(MPI_Type_commit(&spaced));
  OK(MPI_Isend(out, 1, spaced, 1 - rank, 0, MPI_COMM_WORLD, &request));
  OK(MPI_Type_free(&spaced));
  OK(MPI_Mprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE));
  OK(MPI_Mrecv(in, WORDS, shared_type, &message, MPI_STATUS_IGNORE));
  CHECK_EQ(in[0], 1 - rank);
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void fill_one_partition(int thread, int round) {
  if (thread == 0) OK(MPI_Start(&partitioned));
  pthread_barrier_wait(&together);
  if (rank == 0) {
    partitions[thread] = round + thread;
    OK(MPI_Pready(thread, partitioned));
  } else {
    for (int arrived = 0; !arrived;) OK(MPI_Parrived(partitioned, thread, &arrived));
    CHECK_EQ(partitions[thread], round + thread);
  }
  pthread_barrier_wait(&together);
  if (thread == 0) OK(MPI_Wait(&partitioned, MPI_STATUS_IGNORE));
}

static void use_local_objects(int thread) {
  char text[MPI_MAX_ERROR_STRING], key[] = {(char)('a' + thread), 0};
  MPI_Session session;
  MPI_T_pvar_session meters;
  MPI_T_pvar_handle meter;
  unsigned long long reading;
  int number = sizeof text, found;
  OK(MPI_Info_set(shared_info, key, key));
  OK(MPI_Info_get_string(shared_info, key, &number, text, &found));
  CHECK(found && strcmp(text, key) == 0);
  CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, 2, 0, own[thread]), MPI_ERR_RANK);
  OK(MPI_Add_error_class(&found));
  OK(MPI_Error_string(found, text, &number));
  OK(MPI_Is_thread_main(&found));
  CHECK(!found && MPI_Wtime() > 0);
  OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
  OK(MPI_Session_finalize(&session));
  OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &number));
  OK(MPI_T_pvar_session_create(&meters));
  OK(MPI_T_pvar_handle_alloc(meters, 0, NULL, &meter, &number));
  OK(MPI_T_pvar_read(meters, meter, &reading));
  OK(MPI_T_pvar_session_free(&meters));
  OK(MPI_T_finalize());
}

static void* work(void* argument) {
  const int thread = (int)((MPI_Comm*)argument - own);
  for (int round = 0; round < ROUNDS; round++) {
    for (int step = thread; step < thread + 3; step++) {
      if (step % 3 == 0) reduce_on_a_new_communicator(thread);
      if (step % 3 == 1) exchange_with_a_shared_type();
      if (step % 3 == 2) use_local_objects(thread);
    }
    fill_one_partition(thread, round);
  }
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t threads[THREADS];
  int provided;
  OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL));
  OK(MPI_Info_create(&shared_info));
  OK(MPI_Type_dup(MPI_INT, &shared_type));
  if (rank == 0) {
    OK(MPI_Psend_init(partitions, THREADS, 1, MPI_INT, 1, 1, MPI_COMM_WORLD, shared_info,
                      &partitioned));
  } else {
    OK(MPI_Precv_init(partitions, THREADS, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, shared_info,
                      &partitioned));
  }
  pthread_barrier_init(&together, NULL, THREADS);
  for (int i = 0; i < THREADS; i++) OK(MPI_Comm_dup(MPI_COMM_WORLD, &own[i]));
  for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&threads[i], NULL, work, &own[i]), 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  OK(MPI_Request_free(&partitioned));
  OK(MPI_Info_free(&shared_info));
  return MPI_Finalize();
}
