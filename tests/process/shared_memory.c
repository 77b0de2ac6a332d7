/* A parent and its child on one machine talk through shared memory, or over TCP if they cannot. */
// run: BULKHEAD_TRANSPORTS=shm,tcp -n 1 -- shared
// run: BULKHEAD_TRANSPORTS=shm,tcp -n 1 -- refused
#include "network/sockets.h"
/* After that, which chooses the system's features. */
#include <linux/tcp.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

enum { LONGEST = 4 << 20, BURST = 3000 };

static long long bytes_from_tcp(void) {
  long long bytes = 0;
  for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; ++descriptor) {
    struct tcp_info info = {0};
    getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    bytes += (long long)info.tcpi_bytes_received;
  }
  return bytes;
}

static void exchange_many_sizes(MPI_Comm other) {
  char *out = malloc(LONGEST), *in = malloc(LONGEST);
  for (int size = LONGEST; size > 0; size = size * 3 / 4) {
    for (int at = 0; at < size; ++at) out[at] = (char)(at / 7 + size);
    OK(MPI_Sendrecv(out, size, MPI_CHAR, 0, 0, in, size, MPI_CHAR, 0, 0, other, MPI_STATUS_IGNORE));
    CHECK(memcmp(in, out, size) == 0);
  }
  free(out);
  free(in);
}

/* More than a ring holds, to a receiver that comes late. */
static void pass_a_burst(MPI_Comm other, int sends) {
  int words[100] = {0};
  if (!sends) usleep(20000);
  for (int round = 0; round < BURST; ++round) {
    words[99] = sends ? round : -1;
    if (sends) OK(MPI_Send(words, 100, MPI_INT, 0, 1, other));
    if (!sends) OK(MPI_Recv(words, 100, MPI_INT, 0, 1, other, MPI_STATUS_IGNORE));
    CHECK_EQ(words[99], round);
  }
}

int main(int argc, char** argv) {
  MPI_Comm other;
  OK(MPI_Init(&argc, &argv));
  const int is_refused = strcmp(argv[1], "refused") == 0;
  OK(MPI_Comm_get_parent(&other));
  const int is_parent = other == MPI_COMM_NULL;
  if (is_parent) {
    OK(MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other,
                      MPI_ERRCODES_IGNORE));
  }
  /* Shared memory counts as a file. */
  if (is_refused) CHECK_EQ(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}), 0);
  exchange_many_sizes(other);
  pass_a_burst(other, is_parent);
  pass_a_burst(other, !is_parent);
  CHECK(is_refused ? bytes_from_tcp() > LONGEST : bytes_from_tcp() < LONGEST / 8);
  OK(MPI_Barrier(other));
  OK(MPI_Comm_disconnect(&other));
  return MPI_Finalize();
}
