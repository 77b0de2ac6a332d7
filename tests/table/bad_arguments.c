/* Makes each generated call, which has one bad argument. With the argument "uninitialized", makes
   each in a child of its own before MPI_Init instead, and prints what the child said. */
#include <sys/wait.h>
#include <unistd.h>

#include "table/fixture.h"

struct BadCall {
  const char* description;
  int expected;
  int (*call)(void);
};

static void* freed;

#include "generated.h"

enum { BAD_CALL_COUNT = sizeof bad_calls / sizeof *bad_calls };

static void prepare(void) {
  MPI_Info gone;
  OK(MPI_Irecv(received, 1, MPI_INT, peer, RECEIVE_TAG, comm, &request));
  message = MPI_MESSAGE_NO_PROC;
  OK(MPI_Win_lock_all(0, win));
  OK(MPI_Info_create(&gone));
  freed = gone;
  OK(MPI_Info_free(&gone));
}

static int call_before_init(void) {
  for (int index = 0; index < BAD_CALL_COUNT; ++index) {
    int outcome;
    const pid_t child = fork();
    if (child == 0) {
      bad_calls[index].call();
      _exit(0);
    }
    CHECK_EQ(waitpid(child, &outcome, 0), child);
    if (WIFEXITED(outcome) && WEXITSTATUS(outcome) != 0) continue;
    printf("%s gave the wait status %d\n", bad_calls[index].description, outcome);
  }
  return 0;
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "uninitialized") == 0) return call_before_init();
  const struct Case objects = {.traits = USES_WINDOW | USES_FILE | USES_SESSION,
                               .prepare = prepare};
  start_world();
  set_up(MPI_COMM_WORLD, &objects);
  for (int index = 0; index < BAD_CALL_COUNT; ++index) {
    const struct BadCall* bad = &bad_calls[index];
    const int code = bad->call();
    if (code != bad->expected)
      printf("%s gave %d, not %d\n", bad->description, code, bad->expected);
  }
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
  tear_down();
  OK(MPI_Finalize());
  return 0;
}
