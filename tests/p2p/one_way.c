/* A rank that only sends small messages keeps getting them buffered, long past its first credit. */
// run: -n 2
#include "check.h"

enum { ROUNDS = 6000, BYTES = 2000 };

int main(int argc, char** argv) {
  static char bytes[BYTES];
  int rank;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  for (int round = 0; round < ROUNDS; round++) {
    for (int tag = 0; tag < 2; tag++) {
      bytes[0] = (char)(rank == 0 ? round + tag : 0);
      if (rank == 0) OK(MPI_Send(bytes, BYTES, MPI_CHAR, 1, tag, MPI_COMM_WORLD));
      if (rank == 0) continue;
      OK(MPI_Recv(bytes, BYTES, MPI_CHAR, 0, 1 - tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
      CHECK_EQ(bytes[0], (char)(round + 1 - tag));
    }
  }
  return MPI_Finalize();
}
