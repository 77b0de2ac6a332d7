// The start of a long message follows its offer unasked. Each message must arrive whole and in its
// own buffer, whether its receive came early, came late, or is too short.
// run: -n 2
// run: -n 3
// run: BULKHEAD_SINGLE_COPY=on -n 2
#include "check.h"

enum { AT_ONCE = 4, MOST = 600000, ROUNDS = 100 };

static unsigned char byte_of(int round, int message, int index) {
  return (unsigned char)(round + 31 * message + index + index / 251);
}

int main(void) {
  static unsigned char out[AT_ONCE][MOST + 64], in[AT_ONCE][MOST + 64];
  int rank, size;
  OK(MPI_Init(NULL, NULL));
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  const int next = (rank + 1) % size, previous = (rank + size - 1) % size;
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Request sends[AT_ONCE], receives[AT_ONCE];
    int length[AT_ONCE], room[AT_ONCE], early[AT_ONCE];
    const int offset = (int)(test_random() % 63);
    for (int m = 0; m < AT_ONCE; m++) {
      length[m] = 1 + (int)(test_random() % (MOST >> test_random() % 5));
      room[m] = test_random() % 5 ? length[m] : (int)(test_random() % length[m]);
      early[m] = (int)(test_random() % 2);
      for (int i = 0; i < length[m]; i++) out[m][i] = byte_of(round, m, i);
      in[m][offset + room[m]] = (unsigned char)~byte_of(round, m, room[m]);
      if (early[m])
        OK(MPI_Irecv(in[m] + offset, room[m], MPI_BYTE, previous, m, world, &receives[m]));
    }
    OK(MPI_Barrier(world));
    for (int m = 0; m < AT_ONCE; m++) {
      OK(MPI_Isend(out[m], length[m], MPI_BYTE, next, m, world, &sends[m]));
    }
    for (int m = AT_ONCE - 1; m >= 0; m--) {
      const int code = early[m] ? MPI_Wait(&receives[m], MPI_STATUS_IGNORE)
                                : MPI_Recv(in[m] + offset, room[m], MPI_BYTE, previous, m, world,
                                           MPI_STATUS_IGNORE);
      CHECK_CLASS(code, room[m] < length[m] ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
      for (int i = 0; i < room[m]; i++) CHECK_EQ(in[m][offset + i], byte_of(round, m, i));
      CHECK_EQ(in[m][offset + room[m]], (unsigned char)~byte_of(round, m, room[m]));
    }
    OK(MPI_Waitall(AT_ONCE, sends, MPI_STATUSES_IGNORE));
  }
  return MPI_Finalize();
}
