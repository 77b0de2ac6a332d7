/* Makes calls whose peer fails. Arguments: the way of failing, and the first case. Rank 0 makes
   one call for each other rank, which is that call's peer. */
#include <signal.h>
#include <unistd.h>

#include "generated.h"

static int by_revoke, during_call;

static MPI_Comm pair_of(int victim) {
  MPI_Group world, members;
  MPI_Comm pair;
  OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
  OK(MPI_Group_incl(world, 2, (int[]){victim, 0}, &members));
  OK(MPI_Comm_create_group(MPI_COMM_WORLD, members, 0, &pair));
  OK(MPI_Comm_set_errhandler(pair, MPI_ERRORS_RETURN));
  OK(MPI_Group_free(&members));
  OK(MPI_Group_free(&world));
  return pair;
}

static int applies(const struct Case* test) {
  if (by_revoke && test->when_revoked == NOT_APPLICABLE) return 0;
  if (by_revoke && test->when_revoked == MPI_SUCCESS && test->traits & COLLECTIVE) return 0;
  return !during_call || !(test->traits & (LOCAL | NEVER_WAITS));
}

static void play_victim(void) {
  OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  if (during_call) usleep(2000); /* The answer is the same if the call has not begun yet. */
  if (!by_revoke) raise(SIGKILL);
  revoke_all();
  OK(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

static void await_notice(int victim) {
  if (!by_revoke) {
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, victim, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPIX_ERR_PROC_FAILED);
    return;
  }
  for (int known = 0; !known;) OK(MPIX_Comm_is_revoked(comm, &known));
  for (int known = win == MPI_WIN_NULL; !known;) OK(MPIX_Win_is_revoked(win, &known));
  for (int known = file == MPI_FILE_NULL; !known;) OK(MPIX_File_is_revoked(file, &known));
}

static int is_failure(int code) { return code == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED; }

static int play_survivor(const struct Case* test, int victim) {
  const int expected = by_revoke ? test->when_revoked : test->when_dead;
  OK(MPI_Send(NULL, 0, MPI_INT, victim, 0, MPI_COMM_WORLD));
  if (!during_call) await_notice(victim);
  printf("%s: ", test->name);
  fflush(stdout);
  int code = make_call(test);
  const int start_raised = test->traits & MAKES_REQUEST && is_failure(code);
  if (code == MPI_SUCCESS) code = complete_call(test);
  const int excused = code == MPI_SUCCESS && !by_revoke && test->traits & MAY_MISS_DEATH;
  const int half_made =
      code != MPI_SUCCESS && !(test->traits & MAKES_REQUEST) &&
      (made_comm != MPI_COMM_NULL || made_win != MPI_WIN_NULL || made_file != MPI_FILE_NULL);
  const int right = (code == expected || excused) && !start_raised && !half_made;
  printf("%s class %d, expected %d%s%s\n", right ? "right" : "WRONG", code, expected,
         start_raised ? ", raised at the start" : "", half_made ? ", with a handle" : "");
  if (by_revoke) OK(MPI_Send(NULL, 0, MPI_INT, victim, 0, MPI_COMM_WORLD));
  return right;
}

int main(int argc, char** argv) {
  int rank, size, all_right = 1;
  MPI_Comm survivors;
  CHECK_EQ(argc, 3);
  by_revoke = strstr(argv[1], "revoked") != NULL;
  during_call = strstr(argv[1], "during") != NULL;
  start_world();
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  for (int victim = 1; victim < size; ++victim) {
    const struct Case* test = &cases[atoi(argv[2]) + victim - 1];
    if ((rank != 0 && rank != victim) || !applies(test)) continue;
    MPI_Comm pair = pair_of(victim);
    set_up(pair, test);
    if (rank == victim) play_victim();
    if (rank == 0) all_right &= play_survivor(test, victim);
    tear_down();
    OK(MPI_Comm_free(&pair));
  }
  OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors));
  OK(MPI_Finalize());
  return !all_right;
}
