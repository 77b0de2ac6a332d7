/* An iterative solver that shrinks and goes on.
 *
 * Jacobi sweeps solve Poisson's equation on a square, with the rows shared among the ranks. After
 * each batch of sweeps all ranks gather the grid and agree to keep it. When a rank dies, the rest
 * share out the rows anew and repeat the batch, so the answer is the same to the last bit.
 *
 *   mpicc -O2 solver.c -o solver
 *   mpiexec -n 8 --inject 'kill:rank=3,after=500ms' ./solver [SIDE]
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SWEEPS_PER_BATCH = 100, DEFAULT_SIDE = 160, LARGEST_SIDE = 4096 };
static const double TOLERANCE = 1e-4; /* For the largest residual. */

#define TRY(call)                         \
  do {                                    \
    const int code = (call);              \
    if (code != MPI_SUCCESS) return code; \
  } while (0)

static int side;  /* Unknowns in a row. */
static int width; /* The same with the boundary, which is zero. */

static void* allocate(size_t count, size_t size) {
  void* block = calloc(count, size);
  if (!block) {
    fprintf(stderr, "solver: out of memory\n");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return block;
}

static double* row(double* grid, int index) { return grid + (size_t)index * width; }

static int first_row(int rank, int ranks) {
  const int busy = ranks < side ? ranks : side;
  return 1 + (rank < busy ? rank : busy) * side / busy;
}

/* Gives the largest residual in the rows from `first` to before `end`. */
static double sweep(double* from, double* to, int first, int end) {
  const double h2 = 1.0 / ((side + 1.0) * (side + 1.0));
  double largest = 0;
  for (int i = first; i < end; ++i) {
    const double *above = row(from, i - 1), *here = row(from, i), *below = row(from, i + 1);
    double* out = row(to, i);
    for (int j = 1; j <= side; ++j) {
      out[j] = 0.25 * (above[j] + below[j] + here[j - 1] + here[j + 1] + h2);
      if (out[j] - here[j] > largest) largest = out[j] - here[j];
    }
  }
  return 4 * largest / h2;
}

/* Takes `grid` one batch further. After an error it holds nothing of use. */
static int run_batch(MPI_Comm comm, double* grid, double* other, int* layout, double* residual) {
  int rank, ranks;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  const int first = first_row(rank, ranks), end = first_row(rank + 1, ranks);
  const int up = first > 1 && first < end ? rank - 1 : MPI_PROC_NULL;
  const int down = end <= side ? rank + 1 : MPI_PROC_NULL;

  for (int step = 0; step < SWEEPS_PER_BATCH; ++step) {
    double *from = step % 2 ? other : grid, *to = step % 2 ? grid : other;
    TRY(MPI_Sendrecv(row(from, first), width, MPI_DOUBLE, up, 0, row(from, end), width, MPI_DOUBLE,
                     down, 0, comm, MPI_STATUS_IGNORE));
    TRY(MPI_Sendrecv(row(from, end - 1), width, MPI_DOUBLE, down, 0, row(from, first - 1), width,
                     MPI_DOUBLE, up, 0, comm, MPI_STATUS_IGNORE));
    *residual = sweep(from, to, first, end);
  }
  TRY(MPI_Allreduce(MPI_IN_PLACE, residual, 1, MPI_DOUBLE, MPI_MAX, comm));

  int *counts = layout, *starts = layout + ranks;
  for (int each = 0; each < ranks; ++each) {
    starts[each] = first_row(each, ranks) * width;
    counts[each] = first_row(each + 1, ranks) * width - starts[each];
  }
  return MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, grid, counts, starts, MPI_DOUBLE, comm);
}

/* Replaces `comm` with its survivors. */
static void shrink(MPI_Comm* comm) {
  MPI_Comm survivors;
  MPIX_Comm_shrink(*comm, &survivors);
  if (*comm != MPI_COMM_WORLD) MPI_Comm_free(comm);
  *comm = survivors;
}

static int is_first(MPI_Comm comm) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  return rank == 0;
}

/* Gives the number of sweeps. */
static long solve(MPI_Comm* comm, double* kept) {
  const size_t cells = (size_t)width * width;
  int ranks;
  MPI_Comm_size(*comm, &ranks);
  double *grid = allocate(cells, sizeof *grid), *other = allocate(cells, sizeof *other);
  int* layout = allocate(2 * (size_t)ranks, sizeof *layout);

  long sweeps = 0;
  for (int converged = 0; !converged;) {
    double residual = 0;
    int ok = run_batch(*comm, grid, other, layout, &residual) == MPI_SUCCESS;
    /* Others may be waiting for a message that this rank will now never send. */
    if (!ok) MPIX_Comm_revoke(*comm);
    /* All survivors take the same branch. */
    if (MPIX_Comm_agree(*comm, &ok) == MPI_SUCCESS && ok) {
      memcpy(kept, grid, cells * sizeof *grid);
      sweeps += SWEEPS_PER_BATCH;
      converged = residual < TOLERANCE;
    } else {
      shrink(comm);
      memcpy(grid, kept, cells * sizeof *grid);
      memcpy(other, kept, cells * sizeof *grid);
      MPI_Comm_size(*comm, &ranks);
      if (is_first(*comm)) fprintf(stderr, "%d ranks go on from sweep %ld\n", ranks, sweeps);
    }
  }
  free(layout);
  free(other);
  free(grid);
  return sweeps;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

  char* rest = "";
  const long wanted = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_SIDE;
  if (argc > 2 || *rest || wanted < 1 || wanted > LARGEST_SIDE) {
    if (is_first(comm)) fprintf(stderr, "usage: solver [SIDE from 1 to %d]\n", LARGEST_SIDE);
    MPI_Finalize();
    return 2;
  }
  side = (int)wanted;
  width = side + 2;

  double* grid = allocate((size_t)width * width, sizeof *grid);
  const long sweeps = solve(&comm, grid);
  double sum = 0;
  for (int cell = 0; cell < width * width; ++cell) sum += grid[cell];

  /* The rank that prints may die too. A flag of 0 can only come from one that has printed. */
  for (int unprinted = 1; unprinted;) {
    if (is_first(comm)) {
      printf("mean %.17g after %ld sweeps\n", sum / side / side, sweeps);
      fflush(stdout);
      unprinted = 0;
    }
    if (MPIX_Comm_agree(comm, &unprinted) != MPI_SUCCESS) shrink(&comm);
  }

  free(grid);
  if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
  MPI_Finalize();
  return 0;
}
