/* What survivors write after a death stays written, and no lock of the dead keeps them waiting. */
// run: BULKHEAD_TRANSPORTS=tcp -n 3 -- late_pointer
// run: -n 3 -- slow_aggregator
// run: -n 2 -- forked_helper
// run: -n 2 --failure-timeout 500ms -- frozen_holder
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>

#include "scratch_file.h"

static void (*before_write)(void);

ssize_t pwrite64(int descriptor, const void* from, size_t bytes, off64_t offset) {
  if (before_write) before_write();
  return syscall(SYS_pwrite64, descriptor, from, bytes, offset);
}

ssize_t pwrite(int descriptor, const void* from, size_t bytes, off_t offset) {
  return pwrite64(descriptor, from, bytes, offset);
}

static void await_death_of(int victim) {
  CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, victim, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
              MPIX_ERR_PROC_FAILED);
}

static void meet_survivors(void) {
  int flag = 0;
  MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
}

/* Rank 1 first uses the shared pointer when rank 0 has closed the file. */
static void late_pointer(MPI_File* file) {
  const int word = 100 + rank;
  int words[3];
  if (rank == 2) raise(SIGKILL);
  await_death_of(2);
  if (rank == 1) meet_survivors();
  OK(MPI_File_write_shared(*file, &word, 1, MPI_INT, MPI_STATUS_IGNORE));
  CHECK_CLASS(MPI_File_close(file), MPIX_ERR_PROC_FAILED);
  if (rank == 0) meet_survivors();
  meet_survivors();
  CHECK_EQ(read_plainly(words, sizeof words), 2 * sizeof(int));
  CHECK(words[0] == 100 && words[1] == 101);
}

static int doomed_pid;

static void kill_and_dawdle(void) {
  before_write = NULL;
  kill(doomed_pid, SIGKILL);
  usleep(300000);
}

/* Rank 2 dies while rank 0 is about to write for everyone. Rank 1 then writes its part again. */
static void slow_aggregator(MPI_File* file) {
  MPI_Datatype every_third;
  int words[6];
  doomed_pid = getpid();
  OK(MPI_Bcast(&doomed_pid, 1, MPI_INT, 2, MPI_COMM_WORLD));
  OK(MPI_Type_create_resized(MPI_INT, 0, 3 * sizeof(int), &every_third));
  OK(MPI_Type_commit(&every_third));
  OK(MPI_File_set_view(*file, rank * sizeof(int), MPI_INT, every_third, "native", MPI_INFO_NULL));
  OK(MPI_Type_free(&every_third));
  if (rank == 0) before_write = kill_and_dawdle;
  const int code = MPI_File_write_at_all(*file, 0, (int[]){1, 1}, 2, MPI_INT, MPI_STATUS_IGNORE);
  CHECK(code == MPIX_ERR_PROC_FAILED || (code == MPI_SUCCESS && rank == 0));
  if (rank == 1) OK(MPI_File_write_at(*file, 0, (int[]){2, 2}, 2, MPI_INT, MPI_STATUS_IGNORE));
  meet_survivors();
  read_plainly(words, sizeof words);
  CHECK(words[1] == 2 && words[4] == 2);
}

static void die(void) { raise(SIGKILL); }

/* Rank 1 dies holding a lock, and its child lives on until rank 0 has written. */
static void forked_helper(MPI_File* file) {
  int helper = 0;
  OK(MPI_File_set_atomicity(*file, 1));
  if (rank == 1 && (helper = fork()) == 0) pause();
  OK(MPI_Bcast(&helper, 1, MPI_INT, 1, MPI_COMM_WORLD));
  meet_survivors();
  if (rank == 1) before_write = die;
  if (rank == 0) await_death_of(1);
  OK(MPI_File_write_at(*file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
#ifndef TEST_OWN_NAMESPACES /* There the child has ended with its parent's namespace. */
  CHECK(helper > 0 && kill(helper, SIGKILL) == 0);
#endif
}

/* On one machine a silent rank is killed, so a second descriptor plays the lock that stays. */
static void frozen_holder(MPI_File* file) {
  OK(MPI_File_set_atomicity(*file, 1));
  meet_survivors();
  if (rank == 1) raise(SIGSTOP);
  const int holder = open(path, O_RDWR);
  CHECK(fcntl(holder, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = 4}) == 0);
  CHECK_CLASS(MPI_File_write_at(*file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE),
              MPIX_ERR_PROC_FAILED);
  OK(MPI_File_write_at(*file, 4, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  close(holder);
}

int main(int argc, char** argv) {
  MPI_File file;
  start_with_folder(&argc, &argv);
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
  meet_survivors();
  if (strcmp(argv[1], "late_pointer") == 0) late_pointer(&file);
  if (strcmp(argv[1], "slow_aggregator") == 0) slow_aggregator(&file);
  if (strcmp(argv[1], "forked_helper") == 0) forked_helper(&file);
  if (strcmp(argv[1], "frozen_holder") == 0) frozen_holder(&file);
  if (file != MPI_FILE_NULL) CHECK_CLASS(MPI_File_close(&file), MPIX_ERR_PROC_FAILED);
  meet_survivors();
  if (rank == 0) OK(MPI_File_delete(path, MPI_INFO_NULL));
  return finish_with_folder(0);
}
