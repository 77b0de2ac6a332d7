/* Prints the sockets and the private memory of a rank that talks only to its two neighbours.
 * Usage: footprint [SECONDS], to keep every core busy for that long as well. */
#include "sockets.h"
/* After sockets.h. */
#include "check.h"

enum { BYTES = 100000 };

static long private_kibibytes(void) {
  FILE* status = fopen("/proc/self/status", "r");
  char line[256];
  long found = -1;
  while (fgets(line, sizeof line, status)) sscanf(line, "RssAnon: %ld", &found);
  fclose(status);
  return found;
}

static void exchange(int rank, int size, int bytes) {
  static char out[BYTES], in[BYTES];
  for (int step = 1; step >= -1; step -= 2) {
    OK(MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + size + step) % size, 0, in, bytes, MPI_BYTE,
                    (rank + size - step) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  }
}

/* Stretches of computing, some longer than the failure timeout, with no call into the library. */
static void keep_busy(int rank, int size, double seconds) {
  const double start = MPI_Wtime();
  for (int more = seconds > 0; more;) {
    const double until = MPI_Wtime() + (test_random() % 8 == 0 ? 8 : 0.2);
    while (MPI_Wtime() < until) continue;
    exchange(rank, size, BYTES);
    more = MPI_Wtime() - start < seconds;
    OK(MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD));
  }
}

int main(int argc, char** argv) {
  int rank, size;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  for (int bytes = 1; bytes <= BYTES; bytes *= 10) exchange(rank, size, bytes);
  long most[] = {count_sockets(), private_kibibytes()};
  /* Nobody begins a collective, which connects more, until all have measured. */
  for (int round = 0; round < size / 2; ++round) exchange(rank, size, 0);
  keep_busy(rank, size, argc > 1 ? atof(argv[1]) : 0);
  OK(MPI_Allreduce(MPI_IN_PLACE, most, 2, MPI_LONG, MPI_MAX, MPI_COMM_WORLD));
  int nobody_died = 1;
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &nobody_died));
  if (rank == 0) printf("%d ranks: at most %ld sockets and %ld KiB\n", size, most[0], most[1]);
  return MPI_Finalize();
}
