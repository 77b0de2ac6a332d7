/* Real limits on memory and descriptors, set on rank 0 only, and objects freed in flight. */
// run, unless sanitized: -n 3 -- memory
// run: -n 3 -- descriptors
// run: -n 3 -- in-flight
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"
#include "hoard.h"

static int rank;

static void set_limit(int resource, rlim_t value) {
  struct rlimit limit;
  CHECK_EQ(getrlimit(resource, &limit), 0);
  limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
  CHECK_EQ(setrlimit(resource, &limit), 0);
}

static void check_sum(MPI_Comm comm) {
  int sum = rank;
  OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm));
  CHECK_EQ(sum, 3);
}

static void recovery_works_with_the_heap_exhausted(void) {
  MPI_Comm comm, made, shrunk;
  MPI_Datatype type;
  void* memory;
  int flag = 1;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  if (rank == 0) {
    set_limit(RLIMIT_AS, 0);
    take_hoard();
    CHECK_CLASS(MPI_Type_vector(2, 1, 2, MPI_INT, &type), MPI_ERR_NO_MEM);
    CHECK_CLASS(MPI_Alloc_mem(1 << 20, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
  }
  CHECK_CLASS(MPI_Comm_split(comm, 0, 0, &made), rank == 0 ? MPI_ERR_NO_MEM : MPIX_ERR_REVOKED);
  CHECK(made == MPI_COMM_NULL);
  OK(MPIX_Comm_agree(comm, &flag));
  OK(MPIX_Comm_shrink(comm, &shrunk));

  set_limit(RLIMIT_AS, RLIM_INFINITY);
  release_hoard();
  OK(MPI_Type_vector(2, 1, 2, MPI_INT, &type));
  check_sum(shrunk);
}

static void calls_return_without_descriptors(void) {
  const char* path = "/proc/self/exe";
  MPI_File file;
  MPI_Win win;
  void* base;
  int flag = 1;
  /* A connection that came later would have the library raise the limit again. */
  OK(MPI_Sendrecv_replace(&flag, 1, MPI_INT, (rank + 1) % 3, 0, (rank + 2) % 3, 0, MPI_COMM_WORLD,
                          MPI_STATUS_IGNORE));
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
  check_sum(MPI_COMM_WORLD);
  if (rank == 0) set_limit(RLIMIT_NOFILE, 0);
  CHECK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != MPI_SUCCESS);
  CHECK(file == MPI_FILE_NULL);
  const int code = MPI_Win_allocate(1 << 24, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
  if (code == MPI_SUCCESS) OK(MPI_Win_free(&win)); /* Without shared memory it needs none. */
  CHECK(code == MPI_SUCCESS || code == MPI_ERR_NO_MEM);
  check_sum(MPI_COMM_WORLD);

  set_limit(RLIMIT_NOFILE, 1024);
  OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
  OK(MPI_File_close(&file));
  OK(MPI_Win_allocate(1 << 24, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
  OK(MPI_Win_free(&win));
}

static void add_every_other(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  for (int index = 0; index < 2 * *count; index += 2) ((int*)inout)[index] += ((int*)in)[index];
}

static void objects_may_be_freed_in_flight(void) {
  enum { MANY = 50000 };
  static int out[2 * MANY], in[2 * MANY], sums[2 * MANY], traded[6];
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Op op;
  MPI_Request requests[3], sending;
  for (int index = 0; index < 2 * MANY; ++index) out[index] = rank;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type));
  OK(MPI_Type_commit(&type));
  OK(MPI_Op_create(add_every_other, 1, &op));
  const MPI_Datatype types[] = {type, type, type};
  const int ones[] = {1, 1, 1}, places[] = {0, 8, 16};

  /* Rank 0 starts, and frees everything, before the others start. */
  if (rank != 0) OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_Irecv(in, MANY, type, (rank + 1) % 3, 0, comm, &requests[0]));
  OK(MPI_Isend(out, MANY, type, (rank + 2) % 3, 0, comm, &sending));
  OK(MPI_Iallreduce(out, sums, MANY, type, op, comm, &requests[1]));
  OK(MPI_Ialltoallw(out, ones, places, types, traded, ones, places, types, comm, &requests[2]));
  OK(MPI_Request_free(&sending));
  OK(MPI_Type_free(&type));
  OK(MPI_Op_free(&op));
  OK(MPI_Comm_free(&comm));
  if (rank == 0) OK(MPI_Barrier(MPI_COMM_WORLD));

  OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
  CHECK(in[2 * MANY - 2] == (rank + 1) % 3 && sums[2 * MANY - 2] == 3 && traded[4] == 2);
}

int main(int argc, char** argv) {
  CHECK_EQ(argc, 2);
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  if (strcmp(argv[1], "memory") == 0) {
    recovery_works_with_the_heap_exhausted();
  } else if (strcmp(argv[1], "descriptors") == 0) {
    calls_return_without_descriptors();
  } else {
    CHECK(strcmp(argv[1], "in-flight") == 0);
    objects_may_be_freed_in_flight();
  }
  OK(MPI_Finalize());
  return 0;
}
