// run: -n 2 -- starts_empty
// run: -n 5 -- grows_in_order_of_notice
// run: -n 3 -- includes_exits_without_finalize
#include "faults.h"

static int acknowledge(MPI_Comm on, int count) {
  int total = -1;
  OK(MPIX_Comm_ack_failed(on, count, &total));
  return total;
}

static long acknowledged_digits(MPI_Comm on) {
  MPI_Group group;
  OK(MPIX_Comm_failure_get_acked(on, &group));
  return digits_of(group);
}

static void starts_empty(void) {
  int *supported, found;
  OK(MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &supported, &found));
  CHECK(found && *supported == 1);

  MPI_Group failed;
  OK(MPI_Comm_get_failed(comm, &failed));
  CHECK(failed == MPI_GROUP_EMPTY);
  OK(MPI_Group_free(&failed));
  CHECK_EQ(acknowledge(comm, 5), 0);
  CHECK_EQ(acknowledged_digits(comm), 0);
  int total;
  CHECK_CLASS(PMPIX_Comm_ack_failed(comm, -1, &total), MPI_ERR_ARG);
  CHECK_CLASS(MPIX_Comm_agree(comm, NULL), MPI_ERR_ARG);
  CHECK_CLASS(MPIX_Comm_revoke(MPI_COMM_NULL), MPI_ERR_COMM);
}

static void grows_in_order_of_notice(void) {
  MPI_Comm even;
  OK(MPI_Comm_split(comm, rank % 2, 0, &even));
  kill_rank(3);
  await_deaths(1);
  CHECK_EQ(failed_digits(comm), 4);
  kill_rank(0);
  await_deaths(2);
  CHECK_EQ(failed_digits(comm), 41);
  CHECK_EQ(failed_digits(even), rank % 2 ? 4 : 1);

  CHECK_EQ(acknowledge(comm, 0), 0);
  CHECK_EQ(acknowledge(comm, 1), 1);
  CHECK_EQ(acknowledge(comm, 0), 1);
  CHECK_EQ(acknowledged_digits(comm), 4);
  CHECK_EQ(acknowledge(MPI_COMM_WORLD, 0), 0);
  CHECK_EQ(acknowledge(comm, 100), 2);
  CHECK_EQ(acknowledge(comm, 1), 2);

  kill_rank(2);
  await_deaths(3);
  CHECK_EQ(acknowledged_digits(comm), 41);
  OK(MPIX_Comm_failure_ack(comm));
  CHECK_EQ(acknowledged_digits(comm), 413);
  OK(MPI_Comm_free(&even));
}

static void includes_exits_without_finalize(void) {
  gather_at(1);
  if (rank == 1) exit(0);
  CHECK_CLASS(signal_from(1), FAILED);
  CHECK_EQ(failed_digits(comm), 2);
}

MAIN(CASE(starts_empty), CASE(grows_in_order_of_notice), CASE(includes_exits_without_finalize))
