/* tour [overrun]: a little of each kind of traffic, and a decision on all that arrives, which
 * valgrind reports if it takes the data for undefined. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, ranks;

static void require(int holds) {
  if (!holds) MPI_Abort(MPI_COMM_WORLD, 1);
}

static void require_all(const int* values, int count, int expected) {
  for (int index = 0; index < count; ++index) require(values[index] == expected);
}

static void exchange(int count, int room) {
  const int left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
  int* sent = malloc(count * sizeof(int));
  int* received = malloc(room * sizeof(int));
  for (int index = 0; index < count; ++index) sent[index] = rank;
  MPI_Sendrecv(sent, count, MPI_INT, right, 0, received, count, MPI_INT, left, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  require_all(received, room, left);
  MPI_Allreduce(sent, received, room, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  require_all(received, room, ranks - 1);
  MPI_Request request;
  MPI_Ibcast(sent, count, MPI_INT, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  require_all(sent, count, 0);
  free(received);
  free(sent);
}

static void use_window_and_file(void) {
  int *total, one = 1, read_back;
  MPI_Win window;
  MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &total, &window);
  *total = 0;
  MPI_Win_fence(0, window);
  MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);
  require(*total == (rank == 0 ? ranks : 0));
  MPI_Win_free(&window);

  MPI_File file;
  const MPI_Offset place = rank * (MPI_Offset)sizeof rank;
  MPI_File_open(MPI_COMM_WORLD, "tour.data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, place, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at_all(file, place, &read_back, 1, MPI_INT, MPI_STATUS_IGNORE);
  require(read_back == rank);
  MPI_File_close(&file);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc > 1) exchange(100, 99);
  for (int count = 1; count < 300000; count = 7 * count + 2) exchange(count, count);
  use_window_and_file();

  MPI_Comm copy;
  int flag = 1;
  MPIX_Comm_shrink(MPI_COMM_WORLD, &copy);
  MPIX_Comm_agree(copy, &flag);
  MPI_Comm_size(copy, &ranks);
  MPI_Comm_free(&copy);
  if (rank == 0 && flag) printf("%d ranks finish the tour\n", ranks);
  return MPI_Finalize();
}
