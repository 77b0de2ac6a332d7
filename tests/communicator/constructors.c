/* Each constructor gives the groups that it should, and a communicator that works. */
// run: -n 6
// run: -n 5
#include "check.h"

static int rank, size;

/* Checks the world ranks of its members, in order, and frees it. */
static void check_members(MPI_Comm* comm, int count, int first, int step) {
  int members[8], own_size, own_rank;
  MPI_Errhandler handler;
  OK(MPI_Comm_size(*comm, &own_size));
  OK(MPI_Comm_rank(*comm, &own_rank));
  CHECK_EQ(own_size, count);
  CHECK_EQ(first + own_rank * step, rank);
  OK(MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, *comm));
  for (int i = 0; i < count; i++) CHECK_EQ(members[i], first + i * step);
  OK(MPI_Comm_get_errhandler(*comm, &handler));
  CHECK(handler == MPI_ERRORS_RETURN);
  OK(MPI_Comm_free(comm));
  CHECK(*comm == MPI_COMM_NULL);
}

static int with_parity(int parity) { return (size + 1 - parity) / 2; }

static MPI_Group parity_group(int parity) {
  MPI_Group world, group;
  int range[1][3] = {{parity, size - 1, 2}};
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_range_incl(world, 1, range, &group);
  MPI_Group_free(&world);
  return group;
}

static int compared(MPI_Comm one, MPI_Comm other) {
  int result;
  OK(MPI_Comm_compare(one, other, &result));
  return result;
}

static void duplicates(void) {
  MPI_Comm copy, later;
  MPI_Request request;
  int key, found, *value;
  OK(MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL));
  OK(MPI_Comm_set_attr(MPI_COMM_WORLD, key, &size));
  OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
  OK(MPI_Comm_idup(copy, &later, &request));
  OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
  OK(MPI_Comm_get_attr(later, key, &value, &found));
  CHECK(found && value == &size);
  CHECK_EQ(compared(copy, copy), MPI_IDENT);
  CHECK_EQ(compared(copy, later), MPI_CONGRUENT);
  check_members(&copy, size, 0, 1);
  check_members(&later, size, 0, 1);
}

static void subgroups(void) {
  MPI_Comm comm;
  MPI_Group own = parity_group(rank % 2), even = parity_group(0);
  OK(MPI_Comm_split(MPI_COMM_WORLD, 7, -rank, &comm));
  CHECK_EQ(compared(comm, MPI_COMM_WORLD), MPI_SIMILAR);
  check_members(&comm, size, size - 1, -1);
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank ? 0 : MPI_UNDEFINED, 0, &comm));
  rank ? check_members(&comm, size - 1, 1, 1) : CHECK(comm == MPI_COMM_NULL);
  OK(MPI_Comm_create(MPI_COMM_WORLD, own, &comm));
  CHECK_EQ(compared(comm, MPI_COMM_WORLD), MPI_UNEQUAL);
  check_members(&comm, with_parity(rank % 2), rank % 2, 2);
  OK(MPI_Comm_create(MPI_COMM_WORLD, even, &comm));
  rank % 2 ? CHECK(comm == MPI_COMM_NULL) : check_members(&comm, with_parity(0), 0, 2);
  if (rank % 2 == 0) {
    OK(MPI_Comm_create_group(MPI_COMM_WORLD, even, 5, &comm));
    check_members(&comm, with_parity(0), 0, 2);
  }
  OK(MPI_Comm_create_from_group(own, "halves", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
  check_members(&comm, with_parity(rank % 2), rank % 2, 2);
  MPI_Group_free(&own);
  MPI_Group_free(&even);
}

static void machine_parts(void) {
  MPI_Comm comm;
  MPI_Info info;
  int own_size;
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, -rank,
                         MPI_INFO_NULL, &comm));
  rank ? check_members(&comm, size - 1, size - 1, -1) : CHECK(comm == MPI_COMM_NULL);
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_pset_name", "mpi://self");
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, info, &comm));
  check_members(&comm, 1, rank, 1);
  MPI_Info_set(info, "mpi_hw_resource_type", "hwloc://Machine");
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm));
  check_members(&comm, size, 0, 1);
  MPI_Info_set(info, "mpi_hw_resource_type", "no such thing");
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &comm));
  CHECK(comm == MPI_COMM_NULL);
  OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_UNGUIDED, 0, MPI_INFO_NULL, &comm));
  if (comm != MPI_COMM_NULL) {
    OK(MPI_Comm_size(comm, &own_size));
    CHECK(own_size < size);
    OK(MPI_Comm_free(&comm));
  }
  MPI_Info_free(&info);
}

static void check_both_sides(MPI_Comm* inter) {
  int members[8], remote_size, is_inter;
  OK(MPI_Comm_test_inter(*inter, &is_inter));
  OK(MPI_Comm_remote_size(*inter, &remote_size));
  CHECK(is_inter && remote_size == with_parity(1 - rank % 2));
  OK(MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, *inter));
  for (int i = 0; i < remote_size; i++) CHECK_EQ(members[i], 1 - rank % 2 + 2 * i);
  OK(MPI_Comm_free(inter));
}

static void two_groups(void) {
  MPI_Comm half, inter, comm;
  MPI_Group own = parity_group(rank % 2), other = parity_group(1 - rank % 2);
  int merged_rank, remote_size;
  OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &half));
  OK(MPI_Intercomm_create(half, 1, rank / 2 == 1 ? MPI_COMM_WORLD : MPI_COMM_NULL, 3 - rank % 2, 9,
                          &inter));
  OK(MPI_Comm_dup(inter, &comm));
  check_both_sides(&comm);
  OK(MPI_Comm_create(inter, own, &comm));
  check_both_sides(&comm);
  OK(MPI_Comm_split(inter, rank / 2, 0, &comm));
  if ((rank ^ 1) < size) {
    OK(MPI_Comm_remote_size(comm, &remote_size));
    CHECK_EQ(remote_size, 1);
    OK(MPI_Comm_free(&comm));
  }
  CHECK(comm == MPI_COMM_NULL);
  OK(MPI_Intercomm_merge(inter, rank % 2 == 0, &comm));
  OK(MPI_Comm_rank(comm, &merged_rank));
  CHECK_EQ(merged_rank, rank / 2 + (rank % 2 ? 0 : with_parity(1)));
  OK(MPI_Comm_disconnect(&comm));
  CHECK_CLASS(MPI_Scan(&rank, &merged_rank, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
  check_both_sides(&inter);
  OK(MPI_Intercomm_create_from_groups(own, 1, other, 1, "sides", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                      &inter));
  check_both_sides(&inter);

  CHECK_CLASS(MPI_Comm_create(half, other, &comm), MPI_ERR_GROUP);
  CHECK_CLASS(MPI_Intercomm_create(half, 9, MPI_COMM_WORLD, 0, 0, &comm), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 99, 0, &comm), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Intercomm_merge(half, 0, &comm), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Comm_remote_size(half, &remote_size), MPI_ERR_COMM);
  CHECK_CLASS(MPI_Comm_split(half, -5, 0, &comm), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Comm_split_type(half, -5, 0, MPI_INFO_NULL, &comm), MPI_ERR_ARG);
  comm = MPI_COMM_WORLD;
  CHECK_CLASS(MPI_Comm_free(&comm), MPI_ERR_COMM);
  MPI_Comm_free(&half);
  MPI_Group_free(&own);
  MPI_Group_free(&other);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  duplicates();
  subgroups();
  machine_parts();
  two_groups();
  return MPI_Finalize();
}
