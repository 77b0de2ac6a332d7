// Grids, and the choice of their dimensions.
// run: -n 7
#include <mpi.h>

#include "check.h"

static int least_spread_of_three(int nodes) {
  int least = nodes;
  for (int small = 1; small * small * small <= nodes; small++) {
    for (int middle = small; small * middle * middle <= nodes; middle++) {
      int large = nodes / (small * middle);
      if (small * middle * large == nodes && large - small < least) least = large - small;
    }
  }
  return least;
}

static void dimensions_are_as_even_as_can_be(void) {
  for (int nodes = 1; nodes < 3000; nodes++) {
    int dims[4] = {0, 2, 0, 0};
    OK(MPI_Dims_create(2 * nodes, 4, dims));
    CHECK_EQ(dims[0] * dims[2] * dims[3], nodes);
    CHECK(dims[1] == 2 && dims[0] >= dims[2] && dims[2] >= dims[3]);
    CHECK_EQ(dims[0] - dims[3], least_spread_of_three(nodes));
  }
  int many[40] = {0};
  OK(MPI_Dims_create(2095133040, 40, many));  // No int has more divisors.
  CHECK(many[0] == 19 && many[13] == 2 && many[14] == 1 && many[39] == 1);
  CHECK_CLASS(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
  CHECK_CLASS(MPI_Dims_create(8, 2, (int[]){2, 2}), MPI_ERR_DIMS);
}

// Dimensions of 1 and 2 that wrap make one process a neighbour twice.
static void each_block_comes_from_its_side(MPI_Comm grid, int rank) {
  int out[6], in[6], neighbours[6];
  for (int side = 0; side < 6; side++) out[side] = 10 * rank + side, in[side] = -1;
  for (int axis = 0; axis < 3; axis++) {
    OK(MPI_Cart_shift(grid, axis, 1, &neighbours[2 * axis], &neighbours[2 * axis + 1]));
  }
  OK(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid));
  for (int side = 0; side < 6; side++) {
    int from = neighbours[side];
    CHECK_EQ(in[side], from == MPI_PROC_NULL ? -1 : 10 * from + (side ^ 1));
  }
}

static void use_grid(MPI_Comm grid, int rank) {
  int dims[3], periods[3], coords[3], found, below, above;
  OK(MPI_Cart_get(grid, 3, dims, periods, coords));
  CHECK(dims[0] == 2 && dims[2] == 3 && periods[0] == 1 && periods[2] == 0);
  CHECK(coords[0] == rank / 3 && coords[1] == 0 && coords[2] == rank % 3);
  OK(MPI_Cart_rank(grid, (int[]){-1, 5, 2}, &found));
  CHECK_EQ(found, 5);
  CHECK_CLASS(MPI_Cart_rank(grid, (int[]){0, 0, 3}, &found), MPI_ERR_ARG);
  OK(MPI_Cart_shift(grid, 2, 2, &below, &above));
  CHECK_EQ(below, rank % 3 == 2 ? rank - 2 : MPI_PROC_NULL);
  CHECK_EQ(above, rank % 3 == 0 ? rank + 2 : MPI_PROC_NULL);

  MPI_Comm copy, column;
  OK(MPI_Comm_dup(grid, &copy));
  each_block_comes_from_its_side(copy, rank);
  OK(MPI_Cart_sub(copy, (int[]){1, 0, 0}, &column));
  OK(MPI_Allgather(&rank, 1, MPI_INT, dims, 1, MPI_INT, column));
  CHECK(dims[0] == rank % 3 && dims[1] == rank % 3 + 3);
  OK(MPI_Cartdim_get(column, &found));
  CHECK_EQ(found, 1);
  OK(MPI_Comm_free(&column));
  OK(MPI_Comm_free(&copy));
}

int main(int argc, char** argv) {
  int rank, kind;
  MPI_Comm grid;
  OK(MPI_Init(&argc, &argv));
  OK(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
  OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
  if (rank == 6) dimensions_are_as_even_as_can_be();
  OK(MPI_Topo_test(MPI_COMM_WORLD, &kind));
  CHECK_EQ(kind, MPI_UNDEFINED);
  CHECK_CLASS(MPI_Cartdim_get(MPI_COMM_WORLD, &kind), MPI_ERR_TOPOLOGY);
  CHECK_CLASS(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){8}, (int[]){0}, 0, &grid), MPI_ERR_ARG);
  OK(MPI_Cart_create(MPI_COMM_WORLD, 3, (int[]){2, 1, 3}, (int[]){1, 1, 0}, 1, &grid));
  CHECK_EQ(grid == MPI_COMM_NULL, rank == 6);
  if (grid != MPI_COMM_NULL) {
    use_grid(grid, rank);
    OK(MPI_Comm_free(&grid));
  }
  return MPI_Finalize();
}
