/* A constructor succeeds on one rank and fails on another that lives. The first does not wait for
 * the second in the new communicator. */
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

static void the_parent_is_revoked(MPI_Comm parent, MPI_Group pair) {
  MPI_Comm comm;
  if (rank == 0) {
    OK(MPI_Comm_create_group(parent, pair, 0, &comm));
    tell(1);
    ends_revoked(&comm);
  } else if (rank == 1) {
    hear(0);
    OK(MPIX_Comm_revoke(parent));
    CHECK_CLASS(MPI_Comm_create_group(parent, pair, 0, &comm), MPIX_ERR_REVOKED);
  }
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
  if (rank == 0) {
    OK(MPI_Comm_create(MPI_COMM_WORLD, pair, &comm));
    tell(2);
    ends_revoked(&comm);
  } else if (rank == 1) {
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                MPIX_ERR_PROC_FAILED);
    CHECK_CLASS(MPI_Comm_create(MPI_COMM_WORLD, pair, &comm), MPIX_ERR_PROC_FAILED);
  } else {
    hear(0);
    raise(SIGKILL);
  }
}

int main(int argc, char** argv) {
  MPI_Comm parent;
  MPI_Group world, pair;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 2, (int[]){0, 1}, &pair);
  OK(MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &parent));
  OK(MPI_Barrier(MPI_COMM_WORLD));
  the_parent_is_revoked(parent, pair);
  the_bridge_is_revoked();
  an_outsider_dies(pair);
  return MPI_Finalize();
}
