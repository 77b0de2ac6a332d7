/* One message of more than 2^32 bytes. Both buffers are a few pages mapped over and over, so the
 * test needs little memory; a receiver's last pass over them leaves the message's tail. */
// run: -n 2
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { WINDOW = 1 << 21, WINDOWS = 2049, TAIL = 4096 };

int main(int argc, char** argv) {
  const MPI_Count looped = (MPI_Count)WINDOW * WINDOWS, total = looped + TAIL;
  MPI_Count count = 0;
  MPI_Status status;
  int rank, small_count = 0;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  const int pages = memfd_create("window", 0);
  CHECK(ftruncate(pages, WINDOW) == 0);
  char* buffer =
      mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(buffer != MAP_FAILED);
  for (MPI_Count at = 0; at < looped; at += WINDOW) {
    CHECK(mmap(buffer + at, WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
               pages, 0) != MAP_FAILED);
  }

  if (rank == 0) {
    memset(buffer, 'w', WINDOW);
    memset(buffer + looped, 't', TAIL);
    OK(MPI_Send_c(buffer, total, MPI_CHAR, 1, 0, MPI_COMM_WORLD));
  } else {
    OK(MPI_Recv_c(buffer, total, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status));
    OK(MPI_Get_count_c(&status, MPI_CHAR, &count));
    OK(MPI_Get_count(&status, MPI_CHAR, &small_count));
    CHECK(count == total && small_count == MPI_UNDEFINED);
    for (int i = 0; i < WINDOW; i++) CHECK(buffer[i] == 'w');
    for (int i = 0; i < TAIL; i++) CHECK(buffer[looped + i] == 't');
  }
  return MPI_Finalize();
}
