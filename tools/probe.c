// The job that `bulkhead-info --check` runs. With the argument "exchange", two ranks swap a
// message.
#include <mpi.h>
#include <string.h>

enum { WORDS = 1 << 16 };

int main(int argc, char** argv) {
  static int sent[WORDS], received[WORDS];
  if (argc < 2 || strcmp(argv[1], "exchange") != 0) return 0;
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < WORDS; ++i) sent[i] = i;
  MPI_Sendrecv(sent, WORDS, MPI_INT, 1 - rank, 0, received, WORDS, MPI_INT, 1 - rank, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return memcmp(sent, received, sizeof sent) != 0;
}
