/* Transfers of more than 2^32 bytes. Each buffer is a few pages mapped over and over, so the test
 * needs little memory; a receiver's last pass over them leaves the transfer's tail. */
// run: -n 2
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

enum { WINDOW = 1 << 21, WINDOWS = 2049, TAIL = 4096 };
static const MPI_Count looped = (MPI_Count)WINDOW * WINDOWS;

static char* map_buffer(void) {
  const int pages = memfd_create("window", 0);
  CHECK(ftruncate(pages, WINDOW) == 0);
  char* buffer = mmap(NULL, looped + TAIL, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(buffer != MAP_FAILED);
  for (MPI_Count at = 0; at < looped; at += WINDOW) {
    CHECK(mmap(buffer + at, WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
               pages, 0) != MAP_FAILED);
  }
  return buffer;
}

static void fill(char* buffer, char body, char tail) {
  memset(buffer, body, WINDOW);
  memset(buffer + looped, tail, TAIL);
}

static void check_holds(const char* buffer, char body, char tail) {
  for (int i = 0; i < WINDOW; i++) CHECK(buffer[i] == body);
  for (int i = 0; i < TAIL; i++) CHECK(buffer[looped + i] == tail);
}

static void broadcast_and_reduce(char* buffer, MPI_Count total, int rank) {
  if (rank == 1) fill(buffer, 'b', 'c');
  OK(MPI_Bcast_c(buffer, total, MPI_CHAR, 1, MPI_COMM_WORLD));
  check_holds(buffer, 'b', 'c');

  /* An OR gives the same however often a page is combined. */
  fill(buffer, (char)(1 << rank), (char)(4 << rank));
  OK(MPI_Allreduce_c(MPI_IN_PLACE, buffer, total, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD));
  check_holds(buffer, 3, 12);
}

int main(int argc, char** argv) {
  const MPI_Count total = looped + TAIL;
  MPI_Count count = 0;
  MPI_Status status;
  int rank, small_count = 0;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  char* buffer = map_buffer();

  if (argc > 1 && strcmp(argv[1], "collectives") == 0) {
    broadcast_and_reduce(buffer, total, rank);
  } else if (rank == 0) {
    fill(buffer, 'w', 't');
    OK(MPI_Send_c(buffer, total, MPI_CHAR, 1, 0, MPI_COMM_WORLD));
  } else {
    OK(MPI_Recv_c(buffer, total, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status));
    OK(MPI_Get_count_c(&status, MPI_CHAR, &count));
    OK(MPI_Get_count(&status, MPI_CHAR, &small_count));
    CHECK(count == total && small_count == MPI_UNDEFINED);
    check_holds(buffer, 'w', 't');
  }
  return MPI_Finalize();
}
