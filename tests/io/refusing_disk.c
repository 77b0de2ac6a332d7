/* Real refusals by a file system; see test_refusing_disks.py. Arguments: which, and its folder. */
#define _POSIX_C_SOURCE 200809L
#include <unistd.h>

#include "check.h"

enum { WORDS = 1 << 18 };
static int words[WORDS], stored[WORDS], rank;

static int open_data(int mode, MPI_File* file) {
  return MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, file);
}

/* There is room for some of `words`, and not for all. */
static void run_out_of_room(int expected) {
  MPI_File file;
  MPI_Datatype every_other;
  MPI_Request request;
  MPI_Status status;
  int count;
  for (int index = 0; index < WORDS; ++index) words[index] = index + 1;
  OK(open_data(MPI_MODE_CREATE | MPI_MODE_RDWR, &file));
  if (rank == 0) {
    CHECK_CLASS(MPI_File_write_at(file, 0, words, WORDS, MPI_INT, &status), expected);
    OK(MPI_Get_count(&status, MPI_INT, &count));
    CHECK(count > 0 && count < WORDS);
    OK(MPI_File_read_at(file, 0, stored, count, MPI_INT, MPI_STATUS_IGNORE));
    CHECK(memcmp(stored, words, count * sizeof(int)) == 0);
  }
  OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_File_iwrite_at(file, sizeof words, words, WORDS, MPI_INT, &request));
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_File_preallocate(file, 2 * sizeof words), expected);

  OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &every_other));
  OK(MPI_Type_commit(&every_other));
  OK(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, every_other, "native", MPI_INFO_NULL));
  OK(MPI_Type_free(&every_other));
  CHECK_CLASS(MPI_File_write_all(file, words, WORDS, MPI_INT, &status), expected);
  OK(MPI_Get_count(&status, MPI_INT, &count));
  CHECK_EQ(count, 0);

  OK(MPI_File_set_size(file, 0));
  OK(MPI_File_write_at_all(file, 0, words, 100, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_close(&file));
}

int main(int argc, char** argv) {
  MPI_File file;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  CHECK(argc == 3 && chdir(argv[2]) == 0);
  if (strcmp(argv[1], "full") == 0) {
    run_out_of_room(MPI_ERR_NO_SPACE);
  } else if (strcmp(argv[1], "quota") == 0) {
    run_out_of_room(MPI_ERR_QUOTA);
  } else if (strcmp(argv[1], "read-only") == 0) {
    CHECK_CLASS(open_data(MPI_MODE_CREATE | MPI_MODE_WRONLY, &file), MPI_ERR_READ_ONLY);
  } else {
    CHECK_CLASS(open_data(MPI_MODE_RDWR, &file), MPI_ERR_ACCESS);
    CHECK_CLASS(MPI_File_delete("data", MPI_INFO_NULL), MPI_ERR_ACCESS);
    OK(open_data(MPI_MODE_RDONLY, &file));
    OK(MPI_File_close(&file));
  }
  return MPI_Finalize();
}
