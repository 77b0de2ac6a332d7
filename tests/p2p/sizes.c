/* Every send mode delivers every size intact, whether the receive or the message comes first. */
// run: -n 1
// run: -n 2
// run: -n 5
// run: -n 40
#include "check.h"

enum { LARGEST = (3 << 20) + 5, MODES = 4 };
static unsigned char *out, *in;

static unsigned char pattern(int sender, int size, int index) {
  return (unsigned char)(sender * 31 + size + index * 7 + (index >> 8));
}

static void start_send(int mode, int size, int to, MPI_Request* request) {
  const unsigned char* unaligned = out + 1;
  if (mode == 0) OK(MPI_Isend(unaligned, size, MPI_BYTE, to, size, MPI_COMM_WORLD, request));
  if (mode == 1) OK(MPI_Issend(unaligned, size, MPI_BYTE, to, size, MPI_COMM_WORLD, request));
  if (mode == 2) OK(MPI_Ibsend(unaligned, size, MPI_BYTE, to, size, MPI_COMM_WORLD, request));
  if (mode == 3) OK(MPI_Isend_c(unaligned, size, MPI_BYTE, to, size, MPI_COMM_WORLD, request));
}

static void pass_round(int rank, int ranks, int size, int mode) {
  const int left = (rank + ranks - 1) % ranks;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  int count = -1;
  for (int i = 0; i < size; i++) out[i + 1] = pattern(rank, size, i);
  memset(in, 0xee, (size_t)size + 4);

  start_send(mode, size, (rank + 1) % ranks, &requests[0]);
  if (mode == 3) OK(MPI_Probe(left, size, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Irecv(in + 3, size + 1, MPI_BYTE, left, size, MPI_COMM_WORLD, &requests[1]));
  OK(MPI_Waitall(2, requests, statuses));

  OK(MPI_Get_count(&statuses[1], MPI_BYTE, &count));
  CHECK_EQ(count, size);
  CHECK(statuses[1].MPI_SOURCE == left && statuses[1].MPI_TAG == size);
  CHECK(in[2] == 0xee && in[size + 3] == 0xee);
  for (int i = 0; i < size; i++) {
    if (in[i + 3] != pattern(left, size, i)) CHECK_EQ(in[i + 3], pattern(left, size, i));
  }
}

int main(int argc, char** argv) {
  int rank, ranks;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
  OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
  out = malloc(LARGEST + 8), in = malloc(LARGEST + 8);
  const int largest = ranks > 8 ? 1 << 17 : LARGEST;
  for (int mode = 0; mode < MODES; mode++) {
    for (int power = 1; power < largest; power *= 2) {
      for (int size = power - 1; size <= power + 1; size++) pass_round(rank, ranks, size, mode);
    }
    pass_round(rank, ranks, largest, mode);
  }
  free(out), free(in);
  return MPI_Finalize();
}
