/* Run by test_shortage.py: one rank's heap refuses from some allocation on. Each rank uses what it
 * has made, so a communicator that another rank lacks must end in an error too. With a
 * file's name as its argument it uses that file instead. */
#include "check.h"

enum { LONG = 6000 };
static int in[4 * LONG], out[4 * LONG], rank, size;

static int use(MPI_Comm* made) {
  int code = MPI_Barrier(*made);
  OK(MPI_Comm_free(made));
  return code;
}

static int use_file(MPI_Comm comm, const char* path, MPI_Datatype interleaved) {
  MPI_File file;
  TRY(MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  int code = MPI_File_set_view(file, rank * sizeof(int), MPI_INT, interleaved, "external32",
                               MPI_INFO_NULL);
  if (code == MPI_SUCCESS) code = MPI_File_write_all(file, in, 100, MPI_INT, MPI_STATUS_IGNORE);
  if (code == MPI_SUCCESS) code = MPI_File_read_ordered(file, out, 10, MPI_INT, MPI_STATUS_IGNORE);
  if (code == MPI_SUCCESS) CHECK_EQ(out[9], 1);
  int closed = MPI_File_close(&file);
  CHECK(file == MPI_FILE_NULL);
  return code == MPI_SUCCESS ? closed : code;
}

static int work(MPI_Comm comm, MPI_Comm half, MPI_Group everyone) {
  MPI_Comm made;
  MPI_Request request;
  TRY(MPI_Comm_dup(comm, &made));
  TRY(use(&made));
  TRY(MPI_Comm_split(comm, 0, -rank, &made));
  TRY(use(&made));
  TRY(MPI_Comm_idup(comm, &made, &request));
  TRY(MPI_Wait(&request, MPI_STATUS_IGNORE));
  TRY(use(&made));
  TRY(MPI_Comm_create_group(comm, everyone, 0, &made));
  TRY(use(&made));
  for (int count = 1; count <= LONG; count *= LONG) {
    TRY(MPI_Allreduce(in, out, count, MPI_INT, MPI_SUM, comm));
    CHECK_EQ(out[count - 1], size);
    TRY(MPI_Iscan(in, out, count, MPI_INT, MPI_SUM, comm, &request));
    TRY(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_EQ(out[count - 1], rank + 1);
    TRY(MPI_Alltoall(in, count, MPI_INT, out, count, MPI_INT, comm));
  }
  TRY(MPI_Intercomm_create(half, 0, comm, 1 - rank % 2, 0, &made));
  return use(&made);
}

int main(int argc, char** argv) {
  MPI_Comm half, comm;
  MPI_Group everyone;
  MPI_Datatype interleaved;
  int version;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 0; i < 4 * LONG; i++) in[i] = 1;
  OK(MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &interleaved));
  OK(MPI_Type_commit(&interleaved));
  OK(MPI_Comm_group(MPI_COMM_WORLD, &everyone));
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half));
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Barrier(MPI_COMM_WORLD));

  MPI_Get_version(&version, &version); /* The trigger. */
  int code = argc > 1 ? use_file(comm, argv[1], interleaved) : work(comm, half, everyone);
  CHECK(code == MPI_SUCCESS || code == MPI_ERR_NO_MEM || code == MPIX_ERR_REVOKED);
  /* The library revokes what a call was given or was making; the rest is the program's task. */
  if (code != MPI_SUCCESS) MPIX_Comm_revoke(comm), MPIX_Comm_revoke(half);
  int all_went_well = code == MPI_SUCCESS;
  OK(MPIX_Comm_agree(comm, &all_went_well));
  if (rank == 0) puts(all_went_well ? "complete" : "cut short");
  return MPI_Finalize();
}
