/* ci/memory-limits runs each case on three ranks, in a control group that has 150 MiB and no swap.
 * Rank 0 prints how many ranks are left. */
#define _POSIX_C_SOURCE 200809L
#include <mpi-ext.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "window/windows.h"

enum { MIB = 1 << 20, VICTIM = 2 };
static void* volatile kept;

static void* filled(long bytes) { return kept = memset(malloc(bytes), 1, bytes); }

/* The others may learn of it by a revoke. */
static void check_some_rank_was_refused(int code) {
  int none = class_of(code) != MPI_ERR_NO_MEM;
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &none));
  CHECK(!none);
}

/* Gives the code, and uses the block while all hold theirs. */
static int use_block_together(long bytes) {
  void* block = NULL;
  OK(MPI_Barrier(MPI_COMM_WORLD));
  const int code = MPI_Alloc_mem(bytes, MPI_INFO_NULL, &block);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (code == MPI_SUCCESS) memset(block, 1, bytes);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_Free_mem(block));
  return code;
}

static void ask_for_blocks(void) {
  CHECK_CLASS(use_block_together(300L * MIB), MPI_ERR_NO_MEM);
  check_some_rank_was_refused(use_block_together(70L * MIB)); /* Any one of these would fit. */
  OK(use_block_together(30L * MIB));
  OK(use_block_together(rank == 0 ? 90L * MIB : 0));
}

static void scan(void) {
  enum { BYTES = 36 * MIB };
  MPI_Comm comm;
  MPI_Request request;
  void* data = filled(BYTES);
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
  OK(MPI_Barrier(comm));
  int code = MPI_Iscan(MPI_IN_PLACE, data, BYTES / sizeof(int), MPI_INT, MPI_MAX, comm, &request);
  if (code == MPI_SUCCESS) code = MPI_Wait(&request, MPI_STATUS_IGNORE);
  check_some_rank_was_refused(code);
}

static void commit(void) {
  enum { BYTES = 20 * MIB };
  MPI_Comm comm;
  int is_replacement;
  void* data = filled(BYTES);
  OK(MPIX_Recovery_begin(MPI_COMM_WORLD, 0, MPI_INFO_NULL, &comm, &is_replacement));
  OK(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  OK(MPIX_Recovery_protect(comm, 0, data, MIB, MPI_BYTE));
  OK(MPIX_Recovery_commit(comm));
  OK(MPIX_Recovery_protect(comm, 0, data, BYTES, MPI_BYTE));
  check_some_rank_was_refused(MPIX_Recovery_commit(comm));
  MPIX_Recovery_end(&comm);
}

/* The survivors make no call, and need the memory that the victim's window has taken. */
static void overrun(int flavor) {
  char byte = 1;
  int pid = getpid();
  Window window = open_window(flavor, rank == VICTIM ? 80L * MIB : 16);
  OK(MPI_Win_lock(MPI_LOCK_SHARED, VICTIM, 0, window.win));
  OK(MPI_Put(&byte, 1, MPI_CHAR, VICTIM, window.start[VICTIM], 1, MPI_CHAR, window.win));
  OK(MPI_Win_unlock(VICTIM, window.win));
  OK(MPI_Bcast(&pid, 1, MPI_INT, VICTIM, MPI_COMM_WORLD));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank == VICTIM) filled(150L * MIB);
  while (kill(pid, 0) == 0) nanosleep(&(struct timespec){0, 1000000}, NULL);
  filled(45L * MIB);
}

int main(int argc, char** argv) {
  start_test(&argc, &argv);
  if (strcmp(argv[1], "blocks") == 0) ask_for_blocks();
  if (strcmp(argv[1], "scan") == 0) scan();
  if (strcmp(argv[1], "commit") == 0) commit();
  if (strcmp(argv[1], "allocate") == 0) overrun(MPI_WIN_FLAVOR_ALLOCATE);
  if (strcmp(argv[1], "create") == 0) overrun(MPI_WIN_FLAVOR_CREATE + alloc_mem);
  if (strcmp(argv[1], "dynamic") == 0) overrun(MPI_WIN_FLAVOR_DYNAMIC + alloc_mem);
  if (strcmp(argv[1], "plain_kill") == 0 && rank == VICTIM) raise(SIGKILL);
  MPI_Comm rest;
  OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &rest));
  OK(MPI_Comm_size(rest, &size));
  if (rank == 0) printf("%d ranks are left\n", size);
  return MPI_Finalize();
}
