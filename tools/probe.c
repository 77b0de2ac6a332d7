// The job that `bulkhead-info --check` runs. With the argument "exchange", each rank swaps a
// message with each other. After it, "up" or "down" says which of two ranks makes their connection.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { WORDS = 1 << 16 };

// A firewall may let a connection through in one direction only.
static void connect_in_order(int rank, int size, int upwards) {
  if (rank == 0) puts("all ranks have started");
  for (int turn = 0, has_passed_self = 0; turn < size; ++turn) {
    const int other = upwards ? turn : size - 1 - turn;
    if (other == rank) {
      has_passed_self = 1;
    } else if (has_passed_self) {
      MPI_Ssend(NULL, 0, MPI_INT, other, 1, MPI_COMM_WORLD);
    } else {
      // Naming the sender would connect to it.
      MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
}

int main(int argc, char** argv) {
  static int sent[WORDS], received[WORDS];
  if (argc < 2 || strcmp(argv[1], "exchange") != 0) return 0;
  int rank, size, differs = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc > 2) connect_in_order(rank, size, strcmp(argv[2], "up") == 0);
  for (int i = 0; i < WORDS; ++i) sent[i] = i;
  for (int gap = 1; gap < size; ++gap) {
    memset(received, 0, sizeof received);
    MPI_Sendrecv(sent, WORDS, MPI_INT, (rank + gap) % size, 0, received, WORDS, MPI_INT,
                 (rank + size - gap) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    differs |= memcmp(sent, received, sizeof sent) != 0;
  }
  MPI_Finalize();
  return differs;
}
