/* How costs grow, and what waiting, threads and a recovery cost. Prints "name value" lines.
 * Usage: growth requests|unexpected|spaced|wildcards|communicators|revokes|collectives|windows N,
 * or growth ranks|idle|single|multiple|shrunk */
#define _POSIX_C_SOURCE 200809L
#include <malloc.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "timing.h"

static MPI_Comm comm;
static int rank, size;

static double heap_bytes(void) {
  const struct mallinfo2 info = mallinfo2();
  return (double)(info.uordblks + info.hblkhd);
}

static void print_each(double start, double bytes, int count) {
  if (rank > 0) return;
  printf("nanoseconds_each %.0f\nbytes_each %.0f\n", (MPI_Wtime() - start) * 1e9 / count,
         bytes / count);
}

/* Matches run against the order in which their other halves were queued. */
static void queue_up(int count, int posts_first, int tag_step, int source) {
  MPI_Request* requests = calloc(count, sizeof(MPI_Request));
  double word = 0, *words = calloc(count, sizeof *words);
  MPI_Barrier(comm);
  const double start = MPI_Wtime(), before = heap_bytes();
  for (int i = 0; i < count; i++) {
    const int tag = i * tag_step;
    if (posts_first && rank == 0) MPI_Irecv(&words[i], 1, MPI_DOUBLE, 1, tag, comm, &requests[i]);
    if (!posts_first && rank == 1) MPI_Isend(&words[i], 1, MPI_DOUBLE, 0, tag, comm, &requests[i]);
  }
  const int last = count * tag_step;
  MPI_Sendrecv_replace(&word, 1, MPI_DOUBLE, 1 - rank, last, 1 - rank, last, comm,
                       MPI_STATUS_IGNORE);
  const double held = heap_bytes() - before;
  for (int i = count - 1; i >= 0; i--) {
    const int tag = i * tag_step;
    if (posts_first && rank == 1) MPI_Send(&word, 1, MPI_DOUBLE, 0, tag, comm);
    if (!posts_first && rank == 0)
      MPI_Recv(&word, 1, MPI_DOUBLE, source, tag, comm, MPI_STATUS_IGNORE);
  }
  if (rank == !posts_first) MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  print_each(start, held, count);
  free(requests), free(words);
}

static void communicators(int count) {
  MPI_Comm* copies = calloc(count, sizeof(MPI_Comm));
  const double start = MPI_Wtime(), before = heap_bytes();
  for (int i = 0; i < count; i++) MPI_Comm_dup(comm, &copies[i]), MPI_Barrier(copies[i]);
  const double held = heap_bytes() - before;
  for (int i = 0; i < count; i++) MPI_Comm_free(&copies[i]);
  print_each(start, held, count);
  free(copies);
}

/* Each communicator has a receive pending. */
static void revokes(int count) {
  MPI_Comm* copies = calloc(count, sizeof(MPI_Comm));
  MPI_Request* requests = calloc(count, sizeof(MPI_Request));
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int i = 0; i < count; i++) {
    MPI_Comm_dup(comm, &copies[i]);
    MPI_Irecv(NULL, 0, MPI_INT, 1 - rank, 0, copies[i], &requests[i]);
  }
  MPI_Barrier(comm);
  const double start = MPI_Wtime(), before = heap_bytes();
  for (int i = 0; i < count; i++) MPIX_Comm_revoke(copies[i]);
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  MPIX_Comm_agree(comm, &(int){1});
  const double held = heap_bytes() - before;
  for (int i = 0; i < count; i++) MPI_Comm_free(&copies[i]);
  print_each(start, held, count);
  free(copies), free(requests);
}

static void collectives(int count) {
  MPI_Request* requests = calloc(count, sizeof(MPI_Request));
  int* words = calloc(count, sizeof *words);
  for (int i = 0; i < 8; i++) MPI_Barrier(comm); /* Sets shared memory up. */
  const double start = MPI_Wtime(), before = heap_bytes();
  for (int i = 0; i < count; i++) {
    MPI_Iallreduce(MPI_IN_PLACE, &words[i], 1, MPI_INT, MPI_SUM, comm, &requests[i]);
  }
  const double held = heap_bytes() - before;
  MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
  print_each(start, held, count);
  free(requests), free(words);
}

static void windows(int count) {
  MPI_Win* all = calloc(count, sizeof(MPI_Win));
  static int word;
  const double start = MPI_Wtime(), before = heap_bytes();
  for (int i = 0; i < count; i++)
    MPI_Win_create(&word, sizeof word, 1, MPI_INFO_NULL, comm, &all[i]);
  const double held = heap_bytes() - before;
  for (int i = 0; i < count; i++) MPI_Win_free(&all[i]);
  print_each(start, held, count);
  free(all);
}

static void pingpong(int bytes) {
  static char message[8];
  if (rank == 0) MPI_Send(message, bytes, MPI_BYTE, 1, 0, comm);
  MPI_Recv(message, bytes, MPI_BYTE, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
  if (rank == 1) MPI_Send(message, bytes, MPI_BYTE, 0, 0, comm);
}
static void shift(int word) {
  MPI_Sendrecv_replace(&word, 1, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0, comm,
                       MPI_STATUS_IGNORE);
}
static void allreduce(int word) { MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, comm); }
static void agree(int flag) { MPIX_Comm_agree(comm, &flag); }

static void row(const char* name, void (*step)(int), int operations) {
  const double microseconds = step_microseconds(comm, step, 8, 0.02);
  if (rank == 0) printf("%s %.4f\n", name, microseconds / operations);
}

static void ranks(void) {
  row("shift_us_a_rank", shift, size);
  row("allreduce_us_a_rank", allreduce, size);
  row("agree_us_a_rank", agree, size);
  char line[128];
  FILE* memory = fopen("/proc/self/smaps_rollup", "r");
  while (fgets(line, sizeof line, memory)) {
    if (rank == 1 && !strncmp(line, "Pss_Dirty:", 10)) printf("memory_KiB %ld\n", atol(line + 10));
  }
  fclose(memory);
}

static void idle(void) {
  enum { SECONDS = 3 };
  const clock_t before = clock();
  if (rank == 1) sleep(SECONDS);
  MPI_Barrier(comm);
  if (rank == 0)
    printf("cpu_percent %.3f\n", 100.0 * (double)(clock() - before) / CLOCKS_PER_SEC / SECONDS);
}

static void lose_last_rank(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == size - 1) raise(SIGKILL);
  MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
  MPI_Comm_size(comm, &size);
}

int main(int argc, char** argv) {
  const char* what = argc > 1 ? argv[1] : "";
  const int count = argc > 2 ? atoi(argv[2]) : 1;
  int provided;
  MPI_Init_thread(&argc, &argv, strcmp(what, "multiple") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE,
                  &provided);
  comm = MPI_COMM_WORLD;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  if (!strcmp(what, "shrunk")) lose_last_rank();
  if (!strcmp(what, "requests") || !strcmp(what, "unexpected")) {
    queue_up(count, what[0] == 'r', 1, 1);
  } else if (!strcmp(what, "spaced")) {
    queue_up(count, 0, 1 << 14, 1);
  } else if (!strcmp(what, "wildcards")) {
    queue_up(count, 0, 1, MPI_ANY_SOURCE);
  } else if (!strcmp(what, "revokes")) {
    revokes(count);
  } else if (!strcmp(what, "collectives")) {
    collectives(count);
  } else if (!strcmp(what, "windows")) {
    windows(count);
  } else if (!strcmp(what, "communicators")) {
    communicators(count);
  } else if (!strcmp(what, "ranks")) {
    ranks();
  } else if (!strcmp(what, "idle")) {
    idle();
  } else {
    if (size == 2) row("latency_8B", pingpong, 2);
    row("allreduce_us", allreduce, 1);
  }
  return MPI_Finalize();
}
