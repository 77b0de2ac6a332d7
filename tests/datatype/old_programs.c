/* What MPI 3.0 removed, and what MPICH tolerates. */
// run: -n 2
#include "check.h"

static void check_bounds(MPI_Datatype type, MPI_Aint lower, MPI_Aint upper) {
  MPI_Aint found = 0;
  OK(MPI_Type_lb(type, &found));
  CHECK_EQ(found, lower);
  OK(MPI_Type_ub(type, &found));
  CHECK_EQ(found, upper);
  OK(MPI_Type_extent(type, &found));
  CHECK_EQ(found, upper - lower);
}

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Aint at, MPI_Datatype second, MPI_Aint then) {
  MPI_Datatype type;
  OK(MPI_Type_struct(2, (int[]){1, 1}, (MPI_Aint[]){at, then}, (MPI_Datatype[]){first, second},
                     &type));
  return type;
}

static void a_marker_sets_only_its_own_bound(void) {
  const MPI_Datatype low = pair_of(MPI_LB, -3, MPI_INT, 0);
  check_bounds(low, -3, 5); /* The extent is padded to the int's alignment. */
  const MPI_Datatype high = pair_of(MPI_INT, 4, MPI_UB, 9);
  check_bounds(high, 4, 9);
  /* A marker outranks data that lies beyond it. */
  check_bounds(pair_of(high, 0, MPI_INT, 100), 4, 9);
  check_bounds(pair_of(high, 0, MPI_INT, -8), -8, 9);
  check_bounds(pair_of(low, 0, MPI_INT, -40), -3, 5);
  check_bounds(pair_of(low, 0, high, 16), -3, 25);
  MPI_Datatype repeated;
  OK(MPI_Type_hvector(3, 2, 100, high, &repeated));
  check_bounds(repeated, 4, 214);
  OK(MPI_Type_hindexed(2, (int[]){1, 1}, (MPI_Aint[]){10, -10}, high, &repeated));
  check_bounds(repeated, -6, 19);
}

static void a_marker_spaces_the_elements_of_a_message(int rank) {
  const int sent[6] = {1, 2, 3, 4, 5, 6};
  int received[3] = {0};
  MPI_Aint first = 0;
  MPI_Aint third = 0;
  OK(MPI_Address(&sent[0], &first));
  OK(MPI_Address(&sent[2], &third));
  MPI_Datatype spaced = pair_of(MPI_INT, 0, MPI_UB, third - first);
  OK(MPI_Type_commit(&spaced));
  OK(MPI_Sendrecv(sent, 3, spaced, 1 - rank, 0, received, 3, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
                  MPI_STATUS_IGNORE));
  CHECK(received[0] == 1 && received[1] == 3 && received[2] == 5);
  OK(MPI_Bcast(received, 2, MPI_UB, 0, MPI_COMM_WORLD));
}

static int errors;
static void count_error(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  ++errors;
}

static void only_an_empty_transfer_may_have_a_null_type(int rank) {
  MPI_Errhandler made;
  MPI_Errhandler found;
  OK(MPI_Errhandler_create(count_error, &made));
  OK(MPI_Errhandler_set(MPI_COMM_WORLD, made));
  OK(MPI_Errhandler_get(MPI_COMM_WORLD, &found));
  CHECK(found == made);
  OK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, 1 - rank, 0, NULL, 0, MPI_DATATYPE_NULL, 1 - rank, 0,
                  MPI_COMM_WORLD, MPI_STATUS_IGNORE));
  OK(MPI_Allgather(NULL, 0, MPI_DATATYPE_NULL, NULL, 0, MPI_DATATYPE_NULL, MPI_COMM_WORLD));
  CHECK_CLASS(MPI_Send(&rank, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD), MPI_ERR_TYPE);
  CHECK_CLASS(MPI_Type_ub(MPI_INT, NULL), MPI_ERR_ARG);
  CHECK_EQ(errors, 2);
}

int main(void) {
  int rank = 0;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  a_marker_sets_only_its_own_bound();
  a_marker_spaces_the_elements_of_a_message(rank);
  only_an_empty_transfer_may_have_a_null_type(rank);
  return MPI_Finalize();
}
