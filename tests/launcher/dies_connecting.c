/* Dies after its hello to the PMIx server, before mpiexec can have answered. */
#include <mpi.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

/* PMIx calls this to wait for the answer. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t recv(int socket, void* bytes, size_t size, int flags) {
  (void)bytes, (void)size, (void)flags;
  const struct linger reset = {1, 0};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  close(socket);
  kill(getppid(), SIGCONT);
  sleep(1); /* So that the server meets the reset while the job still exists. */
  return raise(SIGKILL);
}

int main(void) {
  kill(getppid(), SIGSTOP);
  return MPI_Init(NULL, NULL);
}
