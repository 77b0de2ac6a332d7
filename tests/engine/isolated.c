/* For test_isolation.py, which puts each rank in a sandbox. The last rank meets the fate that the
 * argument names, and rank 0 prints what it has seen. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 1 << 18 };
static int rank, size;

static int is_listed_in(const char* variable) {
  const char *ranks = getenv(variable), *own = getenv("PMIX_RANK");
  return ranks && own && strstr(ranks, own);
}

/* For AF_UNIX, whose number is 1. */
static void forbid(int call) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 1, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

/* Where addresses are not random, a read from the wrong process would find this rank's own data. */
static void pass_large_messages(void) {
  static int out[LARGE], in[LARGE];
  const int before = (rank + size - 1) % size;
  for (int i = 0; i < LARGE; ++i) out[i] = i + rank;
  OK(MPI_Sendrecv(out, LARGE, MPI_INT, (rank + 1) % size, 0, in, LARGE, MPI_INT, before, 0,
                  MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  for (int i = 0; i < LARGE; ++i) CHECK_EQ(in[i], i + before);
}

/* Gives how many ranks' parts of a window this one reaches by loads. */
static int count_mapped(int from_alloc_mem) {
  int *own, *theirs, unit, mapped = 0;
  MPI_Aint bytes;
  MPI_Win win;
  if (from_alloc_mem) {
    OK(MPI_Alloc_mem(sizeof *own, MPI_INFO_NULL, &own));
    OK(MPI_Win_create(own, sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
  } else {
    OK(MPI_Win_allocate(sizeof *own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win));
  }
  *own = 100 + rank;
  OK(MPI_Win_fence(0, win));
  for (int other = 0; other < size; ++other) {
    OK(MPI_Win_shared_query(win, other, &bytes, &unit, &theirs));
    if (bytes > 0) CHECK_EQ(*theirs, 100 + other);
    mapped += bytes > 0;
  }
  OK(MPI_Win_free(&win));
  if (from_alloc_mem) OK(MPI_Free_mem(own));
  return mapped;
}

static int count_sharers(void) {
  MPI_Comm near;
  int sharers;
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &near));
  OK(MPI_Comm_size(near, &sharers));
  OK(MPI_Comm_free(&near));
  CHECK_EQ(count_mapped(0), sharers);
  CHECK_EQ(count_mapped(1), sharers);
  return sharers;
}

/* The test stops it, by the pid that the /proc from outside gives. */
static void ask_to_be_stopped(void) {
  char pid[16] = "";
  CHECK(readlink("/proc/self", pid, sizeof pid - 1) > 0);
  printf("stop %s\n", pid);
}

/* Rank 0 watches the others until the test closes its input. */
static void stop_for_a_while(void) {
  const struct rlimit few = {64, 64};
  if (rank == 0 && getenv("NO_DESCRIPTORS")) {
    CHECK(setrlimit(RLIMIT_NOFILE, &few) == 0);
    while (dup(STDIN_FILENO) >= 0) continue;
  }
  OK(MPI_Barrier(MPI_COMM_WORLD));
  if (rank != 0) ask_to_be_stopped();
  if (rank == 0) CHECK_EQ(getchar(), EOF);
}

/* The last rank's service thread waits for a page that never comes. From another user namespace
 * that looks the same as a frozen rank. */
static void wait_for_a_page(void) {
  volatile int* is_posted;
  int unit;
  MPI_Aint bytes;
  MPI_Win win;
  OK(MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &is_posted, &win));
  OK(MPI_Win_shared_query(win, 0, &bytes, &unit, &is_posted));
  if (rank == 0) *is_posted = 0;
  OK(MPI_Barrier(MPI_COMM_WORLD));
  while (rank == 0 && !*is_posted) usleep(1000);
  if (rank == 0) OK(MPI_Send(&rank, 1, MPI_INT, size - 1, 1, MPI_COMM_WORLD));
  if (rank != size - 1) return;

  enum { USER_MODE_ONLY = 1 };
  const size_t length = (size_t)getpagesize();
  void* page = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct uffdio_register range = {{(uintptr_t)page, length}, UFFDIO_REGISTER_MODE_MISSING, 0};
  const int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);
  if (ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
      ioctl(faults, UFFDIO_REGISTER, &range) != 0) {
    skip_test("this system forbids userfaultfd");
  }
  MPI_Request request;
  OK(MPI_Irecv(page, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request));
  *is_posted = 1;
  for (;;) pause();
}

/* These take another way where they think that all members share a node. */
static void compute_with_children(char** argv) {
  MPI_Comm inter, all;
  int own, count, sum, ranks[32];
  OK(MPI_Comm_get_parent(&inter));
  const int is_child = inter != MPI_COMM_NULL;
  if (!is_child) {
    OK(MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                      MPI_ERRCODES_IGNORE));
  }
  OK(MPI_Intercomm_merge(inter, is_child, &all));
  OK(MPI_Comm_rank(all, &own));
  OK(MPI_Comm_size(all, &count));
  OK(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, all));
  CHECK_EQ(sum, count * (count - 1) / 2);
  OK(MPI_Allgather(&own, 1, MPI_INT, ranks, 1, MPI_INT, all));
  for (int root = 0; root < count; ++root) {
    sum = own;
    OK(MPI_Bcast(&sum, 1, MPI_INT, root, all));
    CHECK_EQ(sum, ranks[root]);
  }
  if (is_child) exit(MPI_Finalize());
}

int main(int argc, char** argv) {
  int sharers[32], flag = 1;
  if (is_listed_in("NO_SOCKET")) forbid(SYS_socket);
  if (is_listed_in("NO_SOCKETPAIR")) forbid(SYS_socketpair);
  if (getenv("NOT_DUMPABLE")) CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_size(MPI_COMM_WORLD, &size));
  if (strcmp(argv[1], "spawns") == 0) compute_with_children(argv);
  pass_large_messages();
  const int own = count_sharers();
  OK(MPI_Gather(&own, 1, MPI_INT, sharers, 1, MPI_INT, 0, MPI_COMM_WORLD));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  MPIX_Comm_agree(MPI_COMM_WORLD, &flag);

  if (rank == size - 1 && strcmp(argv[1], "exits") == 0) _exit(0);
  if (rank == size - 1 && strcmp(argv[1], "stops") == 0) raise(SIGSTOP);
  if (rank == size - 1 && strcmp(argv[1], "is_stopped") == 0) {
    ask_to_be_stopped();
    for (;;) pause();
  }
  if (strcmp(argv[1], "pauses") == 0) stop_for_a_while();
  if (strcmp(argv[1], "lacks_a_page") == 0) wait_for_a_page();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Comm rest;
  int survivors;
  OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &rest));
  OK(MPI_Comm_size(rest, &survivors));
  for (int i = 0; rank == 0 && i < size; ++i) printf("%d ", sharers[i]);
  if (rank == 0) printf("share, %d left\n", survivors);
  return MPI_Finalize();
}
