/* A constructor succeeds on one rank and fails on another that lives, or is skipped there. The
 * first does not wait for the second in the new communicator. */
// run: -n 3
#include <signal.h>

#include "check.h"

static int rank;

static void tell(int to) { OK(MPI_Send(NULL, 0, MPI_INT, to, 0, MPI_COMM_WORLD)); }
static void hear(int from) {
  OK(MPI_Recv(NULL, 0, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

static void ends_revoked(MPI_Comm* comm) {
  CHECK_CLASS(MPI_Barrier(*comm), MPIX_ERR_REVOKED);
  OK(MPI_Comm_free(comm));
}

/* One rank revokes the parent, and does not call what the others have called. */
static void a_rank_skips_duplicates(int skipper) {
  MPI_Comm parent, kept, child, grandchild;
  int flag = 1;
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &parent));
  OK(MPI_Comm_dup(parent, &kept));
  if (rank == skipper) {
    hear((rank + 1) % 3);
    hear((rank + 2) % 3);
    OK(MPIX_Comm_revoke(parent));
    OK(MPI_Comm_free(&parent));
  } else {
    OK(MPI_Comm_dup(parent, &child));
    OK(MPI_Comm_dup(child, &grandchild));
    OK(MPI_Comm_free(&child));
    OK(MPI_Comm_dup(parent, &child));
    if (skipper == 1) OK(MPI_Comm_free(&parent));
    tell(skipper);
    ends_revoked(&grandchild);
    ends_revoked(&child);
    if (skipper != 1) OK(MPI_Comm_free(&parent));
  }
  OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
  OK(MPI_Barrier(kept));
  OK(MPI_Comm_free(&kept));
}

/* The revoke races with the calls. Each fails, or gives a communicator in which nobody waits. */
static void a_rank_skips_other_constructors(MPI_Group pair) {
  for (int round = 0; round < 60; round++) {
    MPI_Comm parent, comm = MPI_COMM_NULL;
    int flag = 1, code = MPI_SUCCESS;
    OK(MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &parent));
    if (round % 2) OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
    if (rank == 1) {
      OK(MPIX_Comm_revoke(parent));
    } else {
      code = round % 3 == 0   ? MPI_Comm_create_group(parent, pair, 0, &comm)
             : round % 3 == 1 ? MPI_Comm_create(parent, pair, &comm)
                              : MPI_Comm_dup(parent, &comm);
    }
    CHECK(code == MPI_SUCCESS || code == MPIX_ERR_REVOKED);
    if (comm != MPI_COMM_NULL) ends_revoked(&comm);
    OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
    OK(MPI_Comm_free(&parent));
  }
}

static void a_rank_skips_uniform_calls(void) {
  MPI_Comm comm, survivors;
  MPI_Info info;
  MPI_Request requests[3];
  OK(MPI_Info_create(&info));
  OK(MPI_Info_set(info, "mpi_error_uniform", "coll"));
  OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm));
  OK(MPI_Info_free(&info));
  OK(MPI_Barrier(comm));
  if (rank == 0) {
    hear(1);
    hear(2);
    OK(MPIX_Comm_revoke(comm));
  } else {
    for (int i = 0; i <= rank; i++) OK(MPI_Ibarrier(comm, &requests[i]));
    tell(0);
    CHECK_CLASS(MPI_Barrier(comm), MPIX_ERR_REVOKED);
    for (int i = 0; i <= rank; i++) {
      CHECK_CLASS(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    }
  }
  OK(MPIX_Comm_shrink(comm, &survivors));
  OK(MPI_Comm_free(&comm));
  OK(MPI_Barrier(survivors));
  OK(MPI_Comm_free(&survivors));
}

/* The revoke races with the leaders' offers. */
static void the_bridge_is_revoked(void) {
  for (int round = 0; round < 40; round++) {
    MPI_Comm bridge, comm;
    int flag = 1;
    OK(MPI_Comm_dup(MPI_COMM_WORLD, &bridge));
    OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank == 2) {
      OK(MPIX_Comm_revoke(bridge));
    } else if (MPI_Intercomm_create(MPI_COMM_SELF, 0, bridge, 1 - rank, 0, &comm) == MPI_SUCCESS) {
      int code = MPI_Barrier(comm);
      CHECK(code == MPI_SUCCESS || code == MPIX_ERR_REVOKED);
      OK(MPI_Comm_free(&comm));
    }
    OK(MPIX_Comm_agree(MPI_COMM_WORLD, &flag));
    OK(MPI_Comm_free(&bridge));
  }
}

static void an_outsider_dies(MPI_Group pair) {
  MPI_Comm comm;
  int flag = 1;
  (void)MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
  if (rank == 2) raise(SIGKILL);
  CHECK_CLASS(MPI_Comm_create(MPI_COMM_WORLD, pair, &comm), MPIX_ERR_PROC_FAILED);
  CHECK(comm == MPI_COMM_NULL);
}

int main(int argc, char** argv) {
  MPI_Group world, pair;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 2, (int[]){0, 1}, &pair);
  for (int skipper = 0; skipper < 3; skipper++) a_rank_skips_duplicates(skipper);
  a_rank_skips_other_constructors(pair);
  a_rank_skips_uniform_calls();
  the_bridge_is_revoked();
  an_outsider_dies(pair);
  return MPI_Finalize();
}
