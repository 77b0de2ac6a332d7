// run: -n 6 -- keeps_the_order
// run: -n 6 -- down_to_one
// run: -n 4 -- nonblocking_form
// run: -n 4 --inject kill:rank=2,point=shrink_agreed -- late_death_shows_on_use
// run: -n 6 -- intercommunicator_agrees
// run: -n 6 -- intercommunicator_shrinks
// run: -n 4 -- intercommunicator_loses_a_side
// With its usual buffers, libfabric would take 9 GiB for these.
// run: FI_OFI_RXM_BUFFER_SIZE=1024 -n 256 -- loses_a_quarter
#include "faults.h"

static void replace_with_survivors(MPI_Comm* old) {
  MPI_Comm survivors;
  OK(MPIX_Comm_shrink(*old, &survivors));
  OK(MPI_Comm_free(old));
  *old = survivors;
}

static void keeps_the_order(void) {
  MPI_Comm reversed;
  OK(MPI_Comm_split(comm, 0, -rank, &reversed));
  replace_with_survivors(&reversed);
  CHECK_EQ(member_digits(reversed), 654321);
  kill_rank(5);
  kill_rank(2);
  if (rank == 1) OK(MPIX_Comm_revoke(reversed));
  replace_with_survivors(&reversed);
  CHECK_EQ(member_digits(reversed), 5421);
  CHECK(!is_revoked(reversed) && failed_count(reversed) == 0);
  check_works(reversed);

  MPI_Errhandler handler;
  OK(MPI_Comm_get_errhandler(reversed, &handler));
  CHECK(handler == MPI_ERRORS_RETURN);
  OK(MPI_Errhandler_free(&handler));
  MPI_Comm copy;
  OK(MPI_Comm_dup(reversed, &copy));
  check_works(copy);
  OK(MPI_Comm_free(&copy));
  OK(MPI_Comm_free(&reversed));
}

static void down_to_one(void) {
  for (int victim = 0; victim < size - 1; ++victim) {
    kill_rank(victim);
    replace_with_survivors(&comm);
    CHECK_EQ(comm_size(comm), size - victim - 1);
    check_works(comm);
  }
}

/* The victim joins both, but its death has raised an error at rank 1 before that joins. */
static void nonblocking_form(void) {
  MPI_Comm results[2];
  MPI_Request requests[2];
  if (rank == 1) {
    kill_rank(3);
    CHECK_CLASS(MPI_Recv(NULL, 0, MPI_BYTE, 3, 0, comm, MPI_STATUS_IGNORE), FAILED);
  }
  for (int each = 0; each < 2; ++each) OK(MPIX_Comm_ishrink(comm, &results[each], &requests[each]));
  if (rank != 1) kill_rank(3);
  OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
  CHECK(member_digits(results[0]) == 123 && member_digits(results[1]) == 123);
  OK(MPIX_Comm_revoke(results[0]));
  check_works(results[1]);
  for (int each = 0; each < 2; ++each) OK(MPI_Comm_free(&results[each]));
}

static void late_death_shows_on_use(void) {
  replace_with_survivors(&comm);
  CHECK_EQ(member_digits(comm), 1234);
  CHECK_CLASS(MPI_Barrier(comm), FAILED);
  replace_with_survivors(&comm);
  CHECK_EQ(member_digits(comm), 124);
}

/* The even ranks face the odd ones. */
static MPI_Comm make_intercommunicator(void) {
  MPI_Comm side, inter;
  OK(MPI_Comm_split(comm, rank % 2, 0, &side));
  OK(MPI_Intercomm_create(side, 0, comm, 1 - rank % 2, 0, &inter));
  OK(MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN));
  OK(MPI_Comm_free(&side));
  return inter;
}

static void check_agree(MPI_Comm inter, int code, int contributors) {
  int flag = ~(1 << rank);
  CHECK_CLASS(MPIX_Comm_agree(inter, &flag), code);
  CHECK_EQ(flag, ~(contributors & (rank % 2 ? 0x15 : 0x2a)));
}

static void intercommunicator_agrees(void) {
  MPI_Comm inter = make_intercommunicator();
  check_agree(inter, MPI_SUCCESS, 0x3f);
  kill_rank(0);
  check_agree(inter, FAILED, 0x3e);
  CHECK_EQ(failed_digits(inter), 1);
  if (rank % 2 == 0) {
    int found;
    OK(MPI_Iprobe(MPI_ANY_SOURCE, 0, inter, &found, MPI_STATUS_IGNORE));
  } else {
    CHECK_CLASS(MPI_Probe(MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE), FAILED);
    OK(MPIX_Comm_failure_ack(inter));
  }
  check_agree(inter, FAILED, 0x3e);
  OK(MPIX_Comm_failure_ack(inter));
  check_agree(inter, MPI_SUCCESS, 0x3e);
  OK(MPI_Comm_free(&inter));
}

static void intercommunicator_shrinks(void) {
  MPI_Comm inter = make_intercommunicator();
  kill_rank(1);
  kill_rank(4);
  if (rank == 5) OK(MPIX_Comm_revoke(inter));
  await_revoke(inter);
  replace_with_survivors(&inter);

  MPI_Group remote;
  OK(MPI_Comm_remote_group(inter, &remote));
  CHECK_EQ(digits_of(remote), rank % 2 ? 13 : 46);
  CHECK_EQ(member_digits(inter), rank % 2 ? 46 : 13);
  int sum = 0;
  OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, inter));
  CHECK_EQ(sum, rank % 2 ? 2 : 8);
  MPI_Comm merged;
  OK(MPI_Intercomm_merge(inter, rank % 2, &merged));
  CHECK_EQ(member_digits(merged), 1346);
  OK(MPI_Comm_free(&merged));
  OK(MPI_Comm_free(&inter));
}

static void intercommunicator_loses_a_side(void) {
  MPI_Comm inter = make_intercommunicator();
  kill_rank(0);
  kill_rank(2);
  check_agree(inter, FAILED, 0);
  replace_with_survivors(&inter);
  CHECK(inter == MPI_COMM_NULL);
}

/* The victims include the root and the inner nodes of the tree. */
static void loses_a_quarter(void) {
  meet();
  if (rank < 4 || (rank >= 16 && rank % 4 == 1)) raise(SIGKILL);
  CHECK(MPI_Barrier(comm) != MPI_SUCCESS);
  OK(MPIX_Comm_revoke(comm));
  replace_with_survivors(&comm);
  CHECK_EQ(comm_size(comm), 192);
  check_works(comm);
}

MAIN(CASE(keeps_the_order), CASE(down_to_one), CASE(nonblocking_form),
     CASE(late_death_shows_on_use), CASE(intercommunicator_agrees), CASE(intercommunicator_shrinks),
     CASE(intercommunicator_loses_a_side), CASE(loses_a_quarter))
