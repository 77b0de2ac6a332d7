// Does what its arguments say, in order. Each is [RANK:]STEP[=NUMBER][@RESTART]; see `take_step`.
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static int rank, restart;

static void* abort_with(void* code) {
  MPI_Abort(MPI_COMM_WORLD, (int)(long)code);
  return NULL;
}

static void abort_from_threads(int code) {
  pthread_t threads[8];
  for (int i = 0; i < 8; ++i) pthread_create(&threads[i], NULL, abort_with, (void*)(long)code);
  pthread_join(threads[0], NULL);
}

// The ranks below `count` form a communicator, which rank 0 aborts.
static void abort_part(int count) {
  MPI_Comm part;
  MPI_Comm_split(MPI_COMM_WORLD, rank < count, 0, &part);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) MPI_Abort(part, 9);
  while (rank < count) pause();
}

#ifdef CANNOT_RECOVER
#define MPIX_Comm_shrink MPI_Comm_dup
#endif

// Returns once `deaths` ranks have died.
static void outlive(int deaths) {
  int size, left;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  do {
    MPI_Comm survivors;
    usleep(2000);
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    MPI_Comm_size(survivors, &left);
    MPI_Comm_free(&survivors);
  } while (left > size - deaths);
  printf("%d is one of %d\n", rank, left);
}

static void describe(void) {
  int size, found, *app;
  char host[64] = "";
  gethostname(host, sizeof host - 1);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &app, &found);
  printf("%d of %d app %d on %s\n", rank, size, found ? *app : -1, host);
}

static void count_barriers(int count) {
  for (int i = 1; i <= count && MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS; ++i) {
    printf("%d passed %d\n", rank, i);
  }
}

static void try_allocations(int count) {
  for (int i = 0; i < count; ++i) {
    MPI_Info info;
    const int code = MPI_Info_create(&info);
    putchar(code == MPI_SUCCESS ? '+' : code == MPI_ERR_NO_MEM ? '-' : '?');
    if (code == MPI_SUCCESS) MPI_Info_free(&info);
  }
  putchar('\n');
}

static void poll_for(int source) {
  for (int found = 0; !found; MPI_Wtime(), MPI_Comm_rank(MPI_COMM_WORLD, &rank)) {
    MPI_Iprobe(source, 77, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  }
}

// Starts all at once, and then calls only MPI_Test.
static void test_slowly(int milliseconds) {
  enum { count = 50 };
  MPI_Request requests[count];
  for (int i = 0; i < count; ++i) MPI_Ibarrier(MPI_COMM_WORLD, &requests[i]);
  for (int i = 0; i < count; ++i) {
    usleep(1000 * milliseconds / count);
    for (int done = 0; !done;) MPI_Test(&requests[i], &done, MPI_STATUS_IGNORE);
  }
}

// The file stays open.
static void write_shared(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
}

static void communicate(int milliseconds) {
  const double end = MPI_Wtime() + milliseconds * 1e-3;
  for (int is_over = 0; !is_over; usleep(2000)) {
    is_over = MPI_Wtime() > end;
    MPI_Allreduce(MPI_IN_PLACE, &is_over, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
}

// Prints its pid. It leaves our process group, as a daemon does.
static void leave_a_child(void) {
  const pid_t child = fork();
  if (child != 0) return (void)printf("%d\n", child);
  setsid();
  for (int file = 0; file < 100; ++file) close(file);
  sleep(100);
  _exit(0);
}

static void take_step(const char* step, int number) {
  int provided;
  struct rlimit core;
  if (!strcmp(step, "init")) {
    MPI_Init_thread(NULL, NULL, number ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  } else if (!strcmp(step, "tolerate")) {
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  } else if (!strcmp(step, "finalize")) {
    MPI_Finalize();
  } else if (!strcmp(step, "describe")) {
    describe();
  } else if (!strcmp(step, "universe")) {
    int *size, is_set;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &size, &is_set);
    printf("universe of %d\n", is_set ? *size : 0);
  } else if (!strcmp(step, "barrier")) {
    MPI_Barrier(MPI_COMM_WORLD);
  } else if (!strcmp(step, "barriers")) {
    count_barriers(number);
  } else if (!strcmp(step, "receive")) {
    MPI_Recv(NULL, 0, MPI_INT, number, 77, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (!strcmp(step, "poll")) {
    poll_for(number);
  } else if (!strcmp(step, "test-slowly")) {
    test_slowly(number);
  } else if (!strcmp(step, "write-shared")) {
    write_shared();
  } else if (!strcmp(step, "communicate")) {
    communicate(number);
  } else if (!strcmp(step, "sleep")) {
    usleep(1000 * number);
  } else if (!strcmp(step, "restart")) {
    printf("restart %d\n", restart);
  } else if (!strcmp(step, "time")) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    printf("time %d %.6f\n", restart, (double)now.tv_sec + (double)now.tv_nsec * 1e-9);
  } else if (!strcmp(step, "cat")) {
    for (int letter; (letter = getchar()) != EOF;) putchar(letter);
  } else if (!strcmp(step, "child")) {
    leave_a_child();
  } else if (!strcmp(step, "outlive")) {
    outlive(number);
  } else if (!strcmp(step, "allocate")) {
    try_allocations(number);
  } else if (!strcmp(step, "abort")) {
    MPI_Abort(MPI_COMM_WORLD, number);
  } else if (!strcmp(step, "abort-threads")) {
    abort_from_threads(number);
  } else if (!strcmp(step, "abort-part")) {
    abort_part(number);
  } else if (!strcmp(step, "spawn")) {
    MPI_Comm children;
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children,
                   MPI_ERRCODES_IGNORE);
  } else if (!strcmp(step, "raise")) {
    raise(number);
  } else if (!strcmp(step, "exit")) {
    exit(number);
  } else if (!strcmp(step, "pid")) {
    printf("%d\n", getpid());
  } else if (!strcmp(step, "unfinished")) {
    printf("no newline");
  } else if (!strcmp(step, "core")) {
    getrlimit(RLIMIT_CORE, &core);
    printf("%lld\n", (long long)core.rlim_cur);
  } else if (!strcmp(step, "pause")) {
    for (;;) pause();
  } else {
    fprintf(stderr, "unknown step %s\n", step);
    exit(99);
  }
}

int main(int argc, char** argv) {
  if (getenv("PMI_RANK")) rank = atoi(getenv("PMI_RANK"));
  if (getenv("PMIX_RANK")) rank = atoi(getenv("PMIX_RANK"));
  if (getenv("BULKHEAD_RESTART")) restart = atoi(getenv("BULKHEAD_RESTART"));
  for (int i = 1; i < argc; ++i) {
    char* when = strchr(argv[i], '@');
    if (when) *when++ = '\0';
    if (when && atoi(when) != restart) continue;
    char* step = strchr(argv[i], ':');
    if (step && atoi(argv[i]) != rank) continue;
    step = step ? step + 1 : argv[i];
    char* number = strchr(step, '=');
    if (number) *number++ = '\0';
    take_step(step, number ? atoi(number) : 0);
  }
  return 0;
}
