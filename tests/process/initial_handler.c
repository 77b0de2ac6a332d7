// The initial error handler, from mpiexec's flag and from a spawn's info.
// run: -n 1 --initial-errhandler MPI_ERRORS_RETURN -- mpi_errors_return
// run: -n 1 -- mpi_errors_are_fatal
#include "check.h"

static void check_handler(MPI_Comm comm, const char* name) {
  MPI_Errhandler handler;
  OK(MPI_Comm_get_errhandler(comm, &handler));
  CHECK(handler == (strcmp(name, "mpi_errors_return") == 0  ? MPI_ERRORS_RETURN
                    : strcmp(name, "mpi_errors_abort") == 0 ? MPI_ERRORS_ABORT
                                                            : MPI_ERRORS_ARE_FATAL));
}

static void spawn_with_and_without_the_key(char** argv) {
  char* commands[] = {argv[0], argv[0]};
  char* first[] = {"mpi_errors_abort", NULL};
  char** arguments[] = {first, argv + 1};
  const int ranks[] = {1, 1};
  MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
  MPI_Comm children;
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  OK(MPI_Info_create(&infos[0]));
  OK(MPI_Info_set(infos[0], "mpi_initial_errhandler", "mpi_errors_ignore"));
  CHECK_CLASS(MPI_Comm_spawn_multiple(2, commands, arguments, ranks, infos, 0, MPI_COMM_SELF,
                                      &children, MPI_ERRCODES_IGNORE),
              MPI_ERR_INFO_VALUE);
  OK(MPI_Info_set(infos[0], "mpi_initial_errhandler", "MPI_Errors_Abort"));
  OK(MPI_Comm_spawn_multiple(2, commands, arguments, ranks, infos, 0, MPI_COMM_SELF, &children,
                             MPI_ERRCODES_IGNORE));
  OK(MPI_Info_free(&infos[0]));
  OK(MPI_Comm_disconnect(&children));
}

int main(int argc, char** argv) {
  const char* name = argv[1];
  const int returns = strcmp(name, "mpi_errors_return") == 0;
  char value[32];
  int rank, found, length = sizeof value;
  MPI_Comm parents;
  if (returns) CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank) != MPI_SUCCESS);
  OK(MPI_Init(&argc, &argv));
  check_handler(MPI_COMM_WORLD, name);
  check_handler(MPI_COMM_SELF, name);
  OK(MPI_Info_get_string(MPI_INFO_ENV, "mpi_initial_errhandler", &length, value, &found));
  CHECK(found && strcmp(value, name) == 0);
  OK(MPI_Comm_get_parent(&parents));
  if (parents == MPI_COMM_NULL) {
    spawn_with_and_without_the_key(argv);
  } else {
    check_handler(parents, name);
    OK(MPI_Comm_disconnect(&parents));
  }
  OK(MPI_Finalize());
  if (returns) CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &rank) != MPI_SUCCESS);
  return 0;
}
