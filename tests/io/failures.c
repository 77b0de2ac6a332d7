/* With a dead member, and then revoked, every call on a file returns and the file closes. What was
 * synced is intact, and independent access goes on. */
// run: -n 4
// run: BULKHEAD_TRANSPORTS=tcp -n 3
#define _XOPEN_SOURCE 700
#include <signal.h>
#include <sys/time.h>

#include "scratch_file.h"

enum { EACH = 500 };
static int words[8 * EACH];

static void collectives_fail(MPI_File file, int expected) {
  MPI_Request request;
  CHECK_CLASS(MPI_File_write_at_all(file, EACH, words, 1, MPI_INT, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_File_read_all(file, words, 1, MPI_INT, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_File_write_ordered(file, words, 1, MPI_INT, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_File_read_all_begin(file, words, 1, MPI_INT), expected);
  OK(MPI_File_iread_all(file, words, 1, MPI_INT, &request));
  CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), expected);
  CHECK_CLASS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), expected);
  CHECK_CLASS(MPI_File_set_size(file, 0), expected);
  CHECK_CLASS(MPI_File_set_atomicity(file, 0), expected);
  CHECK_CLASS(MPI_File_seek_shared(file, 0, MPI_SEEK_SET), expected);
  CHECK_CLASS(MPI_File_sync(file), expected);
}

static void die(int number) { (void)number, raise(SIGKILL); }

int main(int argc, char** argv) {
  MPI_Datatype interleaved;
  MPI_Group failed;
  MPI_File unborn;
  MPI_Offset before, after;
  int code, flag = 0;
  start_with_folder(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_File file = open_new(MPI_INFO_NULL);
  MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &interleaved);
  MPI_Type_commit(&interleaved);
  OK(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, interleaved, "native", MPI_INFO_NULL));
  for (int i = 0; i < EACH; i++) words[i] = i * size + rank;
  OK(MPI_File_write_all(file, words, EACH, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_sync(file));
  OK(MPI_File_seek_shared(file, EACH, MPI_SEEK_SET));
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));

  /* Rank 0 is the aggregator and made the shared pointer. It dies at a random moment. */
  if (rank == 0) {
    signal(SIGALRM, die);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 1 + test_random() % 20000}}, NULL);
  }
  do {
    OK(MPI_File_write_shared(file, words, 1, MPI_INT, MPI_STATUS_IGNORE));
    code = MPI_File_write_at_all(file, EACH, words, EACH, MPI_INT, MPI_STATUS_IGNORE);
  } while (code == MPI_SUCCESS);
  CHECK_CLASS(code, MPIX_ERR_PROC_FAILED);
  collectives_fail(file, MPIX_ERR_PROC_FAILED);
  OK(MPIX_File_get_failed(file, &failed));
  OK(MPI_Group_size(failed, &flag));
  CHECK_EQ(flag, 1);
  CHECK_CLASS(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &unborn),
              MPIX_ERR_PROC_FAILED);
  OK(MPI_File_get_position_shared(file, &before));
  OK(MPI_File_write_shared(file, words, 1, MPI_INT, MPI_STATUS_IGNORE));
  OK(MPI_File_get_position_shared(file, &after));
  CHECK(after > before && before > EACH);
  read_plainly(words, sizeof words);
  for (int i = 0; i < EACH * size; i++) CHECK_EQ(words[i], i);

  MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
  if (rank == 1) OK(MPIX_File_revoke(file));
  while ((code = MPI_File_read_at(file, 0, words, 1, MPI_INT, MPI_STATUS_IGNORE)) == MPI_SUCCESS) {
    CHECK_EQ(words[0], rank);
  }
  CHECK_CLASS(code, MPIX_ERR_REVOKED);
  OK(MPIX_File_is_revoked(file, &flag));
  CHECK(flag);
  collectives_fail(file, MPIX_ERR_REVOKED);
  CHECK_CLASS(MPI_File_close(&file), MPIX_ERR_REVOKED);
  CHECK(file == MPI_FILE_NULL);
  MPI_Group_free(&failed), MPI_Type_free(&interleaved);
  return finish_with_folder(1);
}
