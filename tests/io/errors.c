/* Bad arguments and refusals by the system each give their own class, through the file's handler.
 */
// run: -n 3
#define _POSIX_C_SOURCE 200809L
#include <sys/resource.h>

#include "scratch_file.h"

static int words[3000], handled;

static void note_error(MPI_File* file, int* code, ...) { (void)file, handled = *code; }

static void open_fails(const char* name, int mode, int expected) {
  MPI_File file;
  CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file), expected);
  CHECK(file == MPI_FILE_NULL && handled == expected);
}

static void bad_arguments(MPI_File file) {
  MPI_Datatype backwards;
  MPI_File other;
  MPI_Type_indexed(2, (int[]){1, 1}, (int[]){3, 0}, MPI_INT, &backwards);
  MPI_Type_commit(&backwards);
  CHECK_CLASS(
      MPI_File_set_view(file, 0, MPI_INT, rank ? MPI_INT : backwards, "native", MPI_INFO_NULL),
      MPI_ERR_IO);
  CHECK_CLASS(MPI_File_set_view(file, -4, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
  OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  CHECK_CLASS(MPI_File_write(file, words, 3, MPI_CHAR, MPI_STATUS_IGNORE), MPI_ERR_TYPE);
  CHECK_CLASS(MPI_File_read_at(file, -1, words, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_read_at(file, INT64_MAX / 2, words, 1, MPI_INT, MPI_STATUS_IGNORE),
              MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
  CHECK_CLASS(MPI_File_read_all_end(file, words, MPI_STATUS_IGNORE), MPI_ERR_IO);
  CHECK_CLASS(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE);
  MPI_Type_free(&backwards);

  OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &other));
  CHECK_CLASS(MPI_File_write(other, words, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
  OK(MPI_File_close(&other));
  OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_WRONLY, MPI_INFO_NULL, &other));
  CHECK_CLASS(MPI_File_read(other, words, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
  OK(MPI_File_close(&other));
}

static void one_member_has_bad_arguments(MPI_File file) {
  const int bad = rank == 1;
  CHECK_CLASS(MPI_File_write_at_all(file, -bad, words, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
  CHECK_CLASS(MPI_File_write_ordered(file, words, 4 - bad, MPI_CHAR, MPI_STATUS_IGNORE),
              MPI_ERR_TYPE);
  CHECK_CLASS(MPI_File_write_all_begin(file, words, 4 - bad, MPI_CHAR), MPI_ERR_TYPE);
  CHECK_CLASS(MPI_File_read_ordered(file, words, 4 - bad, MPI_CHAR, MPI_STATUS_IGNORE),
              bad ? MPI_ERR_TYPE : MPI_SUCCESS);
  CHECK_CLASS(MPI_File_set_size(file, -bad), MPI_ERR_ARG);
  OK(MPI_File_set_size(file, 0));
}

/* Each rank starts its call only when the rank before it has started its own. */
static void nonblocking_collectives_wait_for_nobody(MPI_File file) {
  MPI_Request requests[2];
  if (rank > 0) OK(MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_File_iwrite_at_all(file, rank, words, 1, MPI_INT, &requests[0]));
  OK(MPI_File_iread_all(file, words + 1, 1, MPI_INT, &requests[1]));
  if (rank + 1 < size) OK(MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, MPI_COMM_WORLD));
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
}

/* Rank 0 alone may not write far, and it is the one that writes for all. */
static void short_writes(MPI_File file) {
  MPI_Datatype every_third;
  MPI_Status status;
  MPI_Offset bytes;
  struct rlimit limit;
  OK(MPI_File_preallocate(file, 100));
  OK(MPI_File_get_size(file, &bytes));
  CHECK_EQ(bytes, 100);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  getrlimit(RLIMIT_FSIZE, &limit);
  if (rank == 0) {
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4000, limit.rlim_max});
    CHECK_CLASS(MPI_File_write_at(file, 0, words, 3000, MPI_INT, &status), MPI_ERR_QUOTA);
    CHECK_EQ(count_in(&status, MPI_INT), 1000);
    CHECK_CLASS(MPI_File_write_at(file, 2000, words, 1, MPI_INT, &status), MPI_ERR_QUOTA);
  }
  CHECK_CLASS(MPI_File_set_size(file, 5000), MPI_ERR_QUOTA);
  CHECK_CLASS(MPI_File_preallocate(file, 5000), MPI_ERR_QUOTA);
  MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &every_third);
  MPI_Type_commit(&every_third);
  OK(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, every_third, "native", MPI_INFO_NULL));
  CHECK_CLASS(MPI_File_write_all(file, words, 500, MPI_INT, &status), MPI_ERR_QUOTA);
  CHECK_EQ(count_in(&status, MPI_INT), 0);
  setrlimit(RLIMIT_FSIZE, &limit);
  MPI_Type_free(&every_third);
}

static void a_full_device(void) {
  MPI_File file;
  MPI_Request request;
  OK(MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  OK(MPI_File_iwrite(file, words, 1, MPI_INT, &request));
  handled = 0;
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE);
  CHECK_EQ(handled, MPI_ERR_NO_SPACE);
  OK(MPI_File_close(&file));
}

static void a_member_revokes_instead_of_opening(void) {
  MPI_Comm comm;
  MPI_File file;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  if (rank == 0) {
    OK(MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    OK(MPIX_Comm_revoke(comm));
  } else {
    if (rank == 1) OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
    CHECK_CLASS(MPI_File_open(comm, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPIX_ERR_REVOKED);
  }
  OK(MPI_Comm_free(&comm));
}

int main(int argc, char** argv) {
  MPI_Errhandler handler;
  start_with_folder(&argc, &argv);
  OK(MPI_File_create_errhandler(note_error, &handler));
  OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
  OK(MPI_Errhandler_free(&handler));
  open_fails(path, MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
  open_fails(folder, MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
  open_fails(path, MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_ERR_AMODE);
  open_fails(path, MPI_MODE_CREATE, MPI_ERR_AMODE);
  open_fails(path, rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR, MPI_ERR_NOT_SAME);
  CHECK_CLASS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);

  MPI_File file = open_new(MPI_INFO_NULL);
  open_fails(path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL, MPI_ERR_FILE_EXISTS);
  open_fails(rank == 2 ? "" : path, MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
  bad_arguments(file);
  one_member_has_bad_arguments(file);
  nonblocking_collectives_wait_for_nobody(file);
  short_writes(file);
  a_full_device();
  a_member_revokes_instead_of_opening();
  OK(MPI_File_close(&file));
  return finish_with_folder(0);
}
