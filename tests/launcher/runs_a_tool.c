// runs_a_tool HOW: the last rank runs this program again, as a tool that is linked with MPI too.
#define _GNU_SOURCE
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static char* first_environment[4096];

static int run_tool(const char* how, char* program) {
  char command[4096];
  int status = -1;
  if (strcmp(how, "old-environment") == 0) {
    const pid_t child = fork();
    if (child == 0) _exit(execle(program, program, NULL, first_environment));
    waitpid(child, &status, 0);
    return status;
  }
  // The orphan starts once its parent has gone, and `cat` waits for it.
  const char* form = strcmp(how, "orphan") == 0 ? "(sh -c 'sleep 0.1; exec \"$0\"' '%s' &) | cat"
                     : strcmp(how, "aborting") == 0 ? "'%s' abort; test $? = 5"
                     : strcmp(how, "srun") == 0     ? "srun $SRUN_FLAGS '%s'"
                     : strcmp(how, "mpiexec") == 0  ? "\"$MPIEXEC\" --launcher local -n 1 '%s'"
                                                    : "'%s'; true";
  snprintf(command, sizeof command, form, program);
  return system(command);
}

int main(int argc, char** argv) {
  int rank, size;
  for (int i = 0; environ[i] && i < 4095; ++i) first_environment[i] = environ[i];
  const int is_tool = argc == 1 || strcmp(argv[1], "abort") == 0;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  if (is_tool) printf("tool %d of %d\n", rank, size);
  if (is_tool && argc > 1) MPI_Abort(MPI_COMM_WORLD, 5);
  const int is_late = !is_tool && strcmp(argv[1], "finalized") == 0;
  if (!is_tool && !is_late && rank == size - 1) CHECK_EQ(run_tool(argv[1], argv[0]), 0);
  OK(MPI_Barrier(MPI_COMM_WORLD));
  OK(MPI_Finalize());
  return is_late && rank == size - 1 && run_tool(argv[1], argv[0]) != 0;
}
