/* On one node, a floating-point sum has the same bits on every rank, whatever the call, its form
 * and its size: those of a balanced tree whose first leaves are pairs of ranks. */
// run: -n 7
// run: BULKHEAD_COLLECTIVE_SHARED_AFTER=1 -n 4
#include "check.h"

enum { MOST = 30000 };
static int rank, size, pairs;
static double in[MOST], out[MOST], model[MOST];

static double operand(int of_rank, int index) {
  uint64_t bits = (test_seed() + of_rank * 7919ULL + index * 104729ULL) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15ULL;
  return ((double)(bits >> 11) - 0x1p52) / (double)(3ULL << (bits >> 20) % 40);
}

static double tree_sum(int leaf, int leaves, int i) {
  if (leaves > 1) return tree_sum(leaf, leaves / 2, i) + tree_sum(leaf + leaves / 2, leaves / 2, i);
  return leaf < pairs ? operand(2 * leaf, i) + operand(2 * leaf + 1, i) : operand(leaf + pairs, i);
}

static void check_out(int first, int count) {
  CHECK(memcmp(out, model + first, count * sizeof *out) == 0);
  memset(out, 0, count * sizeof *out);
}

/* A pair type has gaps, and a size that divides no transport's piece. */
static void check_locations(int count) {
  static struct {
    double value;
    int rank;
  } own[MOST], best[MOST];
  for (int i = 0; i < count; i++) {
    const int tied_in_pairs = (rank + i) % size / 2;
    own[i].value = tied_in_pairs, own[i].rank = rank;
  }
  OK(MPI_Allreduce(own, best, count, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD));
  for (int i = 0; i < count; i++) {
    int lowest = 0;
    while ((lowest + i) % size > 1) lowest++;
    CHECK(best[i].value == 0 && best[i].rank == lowest);
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int leaves = 1, order_matters = 0;
  while (leaves * 2 <= size) leaves *= 2;
  pairs = size - leaves;
  for (int i = 0; i < MOST; i++) {
    double in_a_row = 0;
    for (int r = 0; r < size; r++) in_a_row += operand(r, i);
    in[i] = operand(rank, i);
    model[i] = tree_sum(0, leaves, i);
    order_matters |= in_a_row != model[i];
  }
  CHECK(order_matters);

  const int counts[] = {1, 50, 111, 700, 4065, MOST, 50, 1};
  for (int round = 0; round < 8; round++) {
    int count = counts[round], root = round % size;
    MPI_Request request;
    OK(MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
    check_out(0, count);
    OK(MPI_Iallreduce(in, out, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    check_out(0, count);
    OK(MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD));
    check_out(0, rank == root ? count : 0);
    OK(MPI_Reduce_scatter_block(in, out, count / size, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
    check_out(count / size * rank, count / size);
    check_locations(count);
  }
  return MPI_Finalize();
}
