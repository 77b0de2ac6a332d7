// Two ranks use one part of MPI while one of them runs short; see test_shortages.py.
// Arguments: PART, and optionally a limit for rank 1: "memory" KIB or "descriptors" COUNT to spare.
#include "workload.h"

#include <sys/resource.h>
#include <unistd.h>

#include "hoard.h"
#include "local_calls.h"

enum { LONG = 40000 };
static int out[2 * LONG], in[2 * LONG];
static int limited_resource = -1;
static struct rlimit usual_limit;

static void limit_to(rlim_t amount) {
  const struct rlimit limit = {amount, usual_limit.rlim_max};
  CHECK(setrlimit(limited_resource, &limit) == 0);
}

static void begin_shortage(const char* resource, long spare) {
  limited_resource = strcmp(resource, "memory") == 0 ? RLIMIT_AS : RLIMIT_NOFILE;
  CHECK(getrlimit(limited_resource, &usual_limit) == 0);
  if (limited_resource == RLIMIT_NOFILE) {
    // The hard limit too, or the library would raise the soft one.
    usual_limit.rlim_max = usual_limit.rlim_cur = 256;
    limit_to(256);
    int last = -1;
    for (int next; (next = dup(2)) >= 0;) last = next;
    while (spare-- > 0) close(last--);
    return;
  }
  grow_stack();
  long pages = 0;
  FILE* sizes = fopen("/proc/self/statm", "r");
  CHECK(sizes && fscanf(sizes, "%ld", &pages) == 1);
  fclose(sizes);
  limit_to(0);
  take_hoard();
  limit_to(pages * sysconf(_SC_PAGESIZE) + spare * 1024);
}

static void end_shortage(void) {
  if (limited_resource == RLIMIT_AS) limit_to(usual_limit.rlim_cur);
  release_hoard();
}

static void check_received(int count) {
  for (int i = 0; i < count; ++i) CHECK_EQ(in[i], i + 1 - rank);
  memset(in, -1, sizeof in);
}

static int use_local_calls(void) {
  TRY(use_info_and_errors());
  TRY(use_attributes_and_callbacks());
  TRY(use_groups_and_sessions());
  return use_datatypes();
}

static int use_messages(void) {
  static char buffer[sizeof out];
  const int other = 1 - rank;
  MPI_Request requests[2];
  MPI_Message message;
  TRY(MPI_Buffer_attach(buffer, sizeof buffer));
  for (int count = 1; count <= LONG; count *= LONG) {
    TRY(MPI_Issend(out, count, MPI_INT, other, 0, comm, &requests[0]));
    TRY(MPI_Mprobe(other, 0, comm, &message, MPI_STATUS_IGNORE));
    TRY(MPI_Imrecv(in, count, MPI_INT, &message, &requests[1]));
    for (int i = 0; i < 2; ++i) TRY(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    check_received(count);
    TRY(MPI_Bsend(out, count, MPI_INT, other, 1, comm));
    TRY(MPI_Recv_init(in, count, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[0]));
    TRY(MPI_Start(&requests[0]));
    TRY(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    OK(MPI_Request_free(&requests[0]));
    check_received(count);
    memcpy(in, out, sizeof in);
    TRY(MPI_Sendrecv_replace(in, count, MPI_INT, other, 2, other, 2, comm, MPI_STATUS_IGNORE));
    check_received(count);
  }
  TRY(MPI_Psend_init(out, 4, 8, MPI_INT, other, 3, comm, MPI_INFO_NULL, &requests[0]));
  TRY(MPI_Precv_init(in, 2, 16, MPI_INT, other, 3, comm, MPI_INFO_NULL, &requests[1]));
  TRY(MPI_Startall(2, requests));
  TRY(MPI_Pready_range(0, 3, requests[0]));
  for (int i = 0; i < 2; ++i) TRY(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
  check_received(32);
  return MPI_SUCCESS;
}

static int use_topologies(void) {
  const int other = 1 - rank, two = 2, yes = 1;
  MPI_Request request;
  TRY(MPI_Cart_create(comm, 1, &two, &yes, 0, &made));
  TRY(MPI_Neighbor_allgather(out, LONG, MPI_INT, in, LONG, MPI_INT, made));
  check_received(LONG);
  TRY(MPI_Barrier(made));
  OK(MPI_Comm_free(&made));
  TRY(MPI_Dist_graph_create(comm, 1, &rank, &yes, &other, &yes, MPI_INFO_NULL, 0, &made));
  TRY(MPI_Neighbor_alltoall_init(out, 9, MPI_INT, in, 9, MPI_INT, made, MPI_INFO_NULL, &request));
  TRY(MPI_Start(&request));
  TRY(MPI_Wait(&request, MPI_STATUS_IGNORE));
  check_received(9);
  return MPI_SUCCESS;
}

static int use_windows(void) {
  static int exposed[LONG];
  int* base = exposed;
  for (int allocates = 0; allocates < 2; ++allocates) {
    TRY(allocates ? MPI_Win_allocate(sizeof exposed, 4, MPI_INFO_NULL, comm, &base, &window)
                  : MPI_Win_create(exposed, sizeof exposed, 4, MPI_INFO_NULL, comm, &window));
    OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    TRY(MPI_Win_fence(0, window));
    TRY(MPI_Put(out, LONG, MPI_INT, 1 - rank, 0, LONG, MPI_INT, window));
    TRY(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    TRY(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window));
    TRY(MPI_Get_accumulate(out, 99, MPI_INT, in, 99, MPI_INT, 1 - rank, 0, 99, MPI_INT, MPI_SUM,
                           window));
    TRY(MPI_Win_unlock(1 - rank, window));
    CHECK_EQ(in[98], 98 + rank);
    TRY(MPI_Barrier(comm));
    TRY(MPI_Win_free(&window));
  }
  return MPI_SUCCESS;
}

static int use_files(void) {
  MPI_Datatype every_other;
  MPI_Request request;
  TRY(MPI_Type_vector(500, 1, 2, MPI_INT, &every_other));
  TRY(MPI_Type_commit(&every_other));
  TRY(MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  TRY(MPI_File_write_ordered(file, out, 4, MPI_INT, MPI_STATUS_IGNORE));
  TRY(MPI_File_set_view(file, 4L * rank, MPI_INT, every_other, "native", MPI_INFO_NULL));
  TRY(MPI_File_write_all(file, out, 500, MPI_INT, MPI_STATUS_IGNORE));
  TRY(MPI_File_set_view(file, 4L * (1 - rank), MPI_INT, every_other, "native", MPI_INFO_NULL));
  TRY(MPI_Barrier(comm));
  TRY(MPI_File_iread_at(file, 0, in, 500, MPI_INT, &request));
  TRY(MPI_Wait(&request, MPI_STATUS_IGNORE));
  check_received(500);
  return MPI_File_close(&file);
}

static int use_spawn(char* program) {
  TRY(MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 1, comm, &made,
                     MPI_ERRCODES_IGNORE));
  return MPI_Barrier(made);
}

static int use(const char* part, char* program) {
  if (strcmp(part, "local") == 0) return use_local_calls();
  if (strcmp(part, "messages") == 0) return use_messages();
  if (strcmp(part, "topologies") == 0) return use_topologies();
  if (strcmp(part, "windows") == 0) return use_windows();
  if (strcmp(part, "files") == 0) return use_files();
  CHECK(strcmp(part, "spawn") == 0);
  return use_spawn(program);
}

int main(int argc, char** argv) {
  int version;
  MPI_Init(&argc, &argv);
  OK(MPI_Comm_get_parent(&made));
  if (made != MPI_COMM_NULL) {
    OK(MPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN));
    MPI_Barrier(made);
    return MPI_Finalize();
  }
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  for (int i = 0; i < 2 * LONG; ++i) out[i] = i + rank;

  if (argc == 4 && rank == 1) begin_shortage(argv[2], atol(argv[3]));
  MPI_Get_version(&version, &version);  // The trigger for injection.
  const int code = use(argv[1], argv[0]);
  if (code != MPI_SUCCESS) {
    OK(MPIX_Comm_revoke(comm));
    if (made != MPI_COMM_NULL) OK(MPIX_Comm_revoke(made));
    if (window != MPI_WIN_NULL) OK(MPIX_Win_revoke(window));
    if (file != MPI_FILE_NULL) OK(MPIX_File_revoke(file));
  }
  int completed = code == MPI_SUCCESS;
  OK(MPIX_Comm_agree(comm, &completed));
  end_shortage();
  printf("%d\n", code);
  return MPI_Finalize();  // It must release all that was left.
}
