// run: -n 5
#include <limits.h>
#include <string.h>

#include "check.h"

static MPI_Group world;

// Frees the group. `expected` has its members' world ranks as digits.
static int holds(MPI_Group group, const char* expected) {
  char digits[8] = "";
  int size;
  OK(MPI_Group_size(group, &size));
  for (int rank = 0; rank < size; ++rank) {
    int in_world;
    OK(MPI_Group_translate_ranks(group, 1, &rank, world, &in_world));
    digits[rank] = (char)('0' + in_world);
  }
  OK(MPI_Group_free(&group));
  return strcmp(digits, expected) == 0;
}

static int comparison(MPI_Group first, MPI_Group second) {
  int result;
  OK(MPI_Group_compare(first, second, &result));
  return result;
}

int main(void) {
  MPI_Group a, b, made;
  int rank, own;
  OK(MPI_Init(NULL, NULL));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
  OK(MPI_Group_incl(world, 3, (int[]){4, 1, 3}, &a));
  OK(MPI_Group_excl(world, 2, (int[]){4, 2}, &b));
  OK(MPI_Group_rank(a, &own));
  CHECK_EQ(own, ((int[]){MPI_UNDEFINED, 1, MPI_UNDEFINED, 2, 0})[rank]);

  OK(MPI_Group_union(a, b, &made));
  CHECK(holds(made, "4130"));
  OK(MPI_Group_intersection(b, a, &made));
  CHECK(holds(made, "13"));
  OK(MPI_Group_difference(a, b, &made));
  CHECK(holds(made, "4"));
  OK(MPI_Group_difference(a, world, &made));
  CHECK(made == MPI_GROUP_EMPTY && holds(made, ""));
  OK(MPI_Group_range_incl(world, 2, (int[][3]){{4, 0, -3}, {2, 2, INT_MAX}}, &made));
  CHECK(holds(made, "412"));
  OK(MPI_Group_range_excl(world, 1, (int[][3]){{0, 4, 2}}, &made));
  CHECK(holds(made, "13"));

  OK(MPI_Group_incl(world, 3, (int[]){1, 3, 4}, &made));
  CHECK_EQ(comparison(a, made), MPI_SIMILAR);
  CHECK_EQ(comparison(a, b), MPI_UNEQUAL);
  CHECK_EQ(comparison(a, a), MPI_IDENT);

  CHECK_CLASS(MPI_Group_incl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
  CHECK(made == MPI_GROUP_NULL);
  CHECK_CLASS(MPI_Group_excl(world, 1, (int[]){5}, &made), MPI_ERR_RANK);
  CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, 0}}, &made), MPI_ERR_ARG);
  CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT_MAX, 1}}, &made), MPI_ERR_RANK);
  OK(MPI_Finalize());
  return 0;
}
