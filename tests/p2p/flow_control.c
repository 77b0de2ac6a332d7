/* Senders that run far ahead cannot make a receiver hold all their bytes, and lose nothing. */
// run: -n 3
#include "check.h"

enum { MESSAGES = 20000, WORDS = 1024 };

static long resident_kib(void) {
  char line[256];
  long kib = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, "RssAnon:", 8) == 0) kib = strtol(line + 8, NULL, 10);
  }
  fclose(status);
  return kib;
}

int main(int argc, char** argv) {
  static MPI_Request requests[MESSAGES];
  static int words[MESSAGES + WORDS];
  int rank;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  for (int i = 0; i < MESSAGES + WORDS; i++) words[i] = i;
  const long before = resident_kib();

  for (int i = 0; rank > 0 && i < MESSAGES; i++) {
    OK(MPI_Isend(words + i, WORDS, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]));
  }
  if (rank > 0) {
    OK(MPI_Send(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD));
    OK(MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE));
    return MPI_Finalize();
  }

  for (int from = 1; from < 3; from++) {
    OK(MPI_Recv(NULL, 0, MPI_INT, from, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  }
  const long sent_kib = 2L * MESSAGES * WORDS * (long)sizeof(int) / 1024;
  CHECK(resident_kib() - before < sent_kib / 2);
  for (int i = 0; i < 2 * MESSAGES; i++) {
    OK(MPI_Recv(words, WORDS, MPI_INT, 1 + i % 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK(words[0] == i / 2 && words[WORDS - 1] == i / 2 + WORDS - 1);
  }
  return MPI_Finalize();
}
