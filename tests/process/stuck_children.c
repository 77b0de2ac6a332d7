// A child that gives up, or never comes, costs its parents an error and no more.
// run: -n 2 -- aborts
// run: -n 2 -- revoked
// run: -n 2 -- late
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>

#include "process.h"

static int spawn(char* program, char* fate, int count) {
  MPI_Comm children;
  return MPI_Comm_spawn(program, (char*[]){"child", fate, NULL}, count, MPI_INFO_NULL, 0,
                        MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
}

static void* revoke_when_signalled(void* signals) {
  int number;
  sigwait(signals, &number);
  OK(MPIX_Comm_revoke(MPI_COMM_WORLD));
  return NULL;
}

// The child sets off the revoke, so the root is waiting for the launcher by then.
static void revoke_during_spawn(char* program, sigset_t* signals) {
  pthread_t revoker;
  char pid[16];
  const int rank = rank_in(MPI_COMM_WORLD);
  snprintf(pid, sizeof pid, "%d", (int)getpid());
  OK(MPI_Bcast(pid, sizeof pid, MPI_CHAR, 1, MPI_COMM_WORLD));
  if (rank == 1) pthread_create(&revoker, NULL, revoke_when_signalled, signals);
  CHECK_CLASS(spawn(program, pid, 1), MPIX_ERR_REVOKED);
  if (rank == 1) pthread_join(revoker, NULL);
}

static int be_child(const char* fate) {
  if (atoi(fate) > 0) kill(atoi(fate), SIGUSR1);
  if (strcmp(fate, "aborts") != 0) pause();
  setenv("BULKHEAD_TRANSPORTS", "none-of-them", 1);
  return MPI_Init(NULL, NULL);
}

int main(int argc, char** argv) {
  if (argc == 3) return be_child(argv[2]);
  sigset_t signals;
  int provided;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  if (strcmp(argv[1], "late") == 0) setenv("BULKHEAD_START_TIMEOUT", "2s", 1);
  OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  if (strcmp(argv[1], "revoked") == 0) {
    revoke_during_spawn(argv[0], &signals);
  } else {
    CHECK_CLASS(spawn(argv[0], argv[1], 2), MPI_ERR_SPAWN);
    OK(MPI_Barrier(MPI_COMM_WORLD));
  }
  return MPI_Finalize();
}
