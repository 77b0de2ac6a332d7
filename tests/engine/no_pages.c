// When shared memory can get no more pages, a long send fails before its receiver waits for it.
// run: BULKHEAD_TRANSPORTS=auto -n 2
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

static void refuse_pages(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fallocate, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSPC),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  CHECK_EQ(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter), 0);
}

int main(void) {
  static char bytes[1 << 20];
  int rank;
  OK(MPI_Init(NULL, NULL));
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
  MPI_Comm_rank(world, &rank);
  OK(MPI_Sendrecv_replace(bytes, 100, MPI_BYTE, !rank, 0, !rank, 0, world, MPI_STATUS_IGNORE));
  refuse_pages();
  if (rank == 0) {
    CHECK_CLASS(MPI_Send(bytes, sizeof bytes, MPI_BYTE, 1, 1, world), MPI_ERR_NO_MEM);
    OK(MPI_Send(bytes, 8, MPI_BYTE, 1, 2, world));
  } else {
    MPI_Status status;
    OK(MPI_Recv(bytes, sizeof bytes, MPI_BYTE, 0, MPI_ANY_TAG, world, &status));
    CHECK_EQ(status.MPI_TAG, 2);
  }
  return MPI_Finalize();
}
