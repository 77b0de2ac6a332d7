// run: KILL=2:1 -n 4 --spares 1
// run: KILL=1:0,3+3:6 BULKHEAD_RECOVERY_WITHOUT_SPARES=shrink -n 6 --spares 1
// run: KILL=2:4+4:0 OWN=1 BULKHEAD_RECOVERY_MEMORY=parity -n 5 --spares 2
// run: KILL=2:1,2 OWN=1 BULKHEAD_RECOVERY_MEMORY=parity BULKHEAD_RECOVERY_COPIES=2 -n 5 --spares 2
/* A global array of three dimensions, cut into boxes by the number of ranks. Each step changes it,
 * and commits. After each restore, and at the end, every element is checked.
 *
 *   KILL=2:1,3+4:0  After the commit of step 2 the job's processes 1 and 3 die, and so on.
 *   OWN=1           Each rank also has an array of its own, which grows and moves.
 *   OUTPUT=NAME     Rank 0 appends each step's number to that file.
 *   STOP=N          After N steps it finalizes, with its work unfinished.
 *   CRASH=N         After N steps and a flush, all ranks die.
 *   PAUSE=N         After N steps rank 0 says "waiting", and computes until a line of input comes.
 */
#define _POSIX_C_SOURCE 200809L
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"

enum { STEPS = 6 };
static const int sizes[3] = {11, 37, 29};

/* Static, since the function that fills them may be left at any call. */
static struct {
  int starts[3], lengths[3], count;
  int64_t* cells; /* Every second one belongs to the array. */
  int own_count;
  int* own;
  FILE* output;
} state;
static int rank, process;

static int number(const char* name) { return getenv(name) ? atoi(getenv(name)) : 0; }

static void die_if_listed(int step) {
  char* rest = getenv("KILL");
  for (long when = 0; rest && *rest; rest += *rest != '\0') {
    const long value = strtol(rest, &rest, 10);
    if (*rest == ':') when = value;
    if (*rest != ':' && when == step && value == process) raise(SIGKILL);
  }
}

static void cut_box(void) {
  int ranks, cuts[3] = {0};
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Dims_create(ranks, 3, cuts);
  state.count = 1;
  for (int axis = 0, rest = rank; axis < 3; rest /= cuts[axis++]) {
    const int place = rest % cuts[axis];
    state.starts[axis] = place * sizes[axis] / cuts[axis];
    state.lengths[axis] = (place + 1) * sizes[axis] / cuts[axis] - state.starts[axis];
    state.count *= state.lengths[axis];
  }
  free(state.cells);
  state.cells = calloc(2 * (size_t)state.count + 1, sizeof *state.cells);
}

/* In Fortran's order. */
static int64_t cell_at(int index, int step) {
  int64_t value = step;
  for (int axis = 0; axis < 3; index /= state.lengths[axis++]) {
    value = value * 1000003 + state.starts[axis] + index % state.lengths[axis];
  }
  return value;
}

/* Some are long enough for several slices of parity, and some are empty. */
static int own_count_at(int step) { return (rank + step) % 3 * (rank + 1) * number("OWN") * 99991; }
static int own_at(int index, int step) { return index % 65521 * (rank + 3) + step; }

static void advance_to(int step) {
  for (int index = 0; index < state.count; ++index) state.cells[2L * index] = cell_at(index, step);
  free(state.own);
  state.own_count = own_count_at(step);
  state.own = malloc(state.own_count * sizeof(int) + 1);
  for (int index = 0; index < state.own_count; ++index) state.own[index] = own_at(index, step);
  if (state.output) fprintf(state.output, "%d\n", step);
}

static void check_at(int step) {
  for (int index = 0; index < state.count; ++index) {
    CHECK(state.cells[2L * index] == cell_at(index, step) && state.cells[2L * index + 1] == 0);
  }
  CHECK_EQ(state.own_count, own_count_at(step));
  for (int index = 0; index < state.own_count; ++index) {
    CHECK(state.own[index] == own_at(index, step));
  }
}

static void protect(int* step) {
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT64_T, 0, 2 * sizeof(int64_t), &spaced);
  MPI_Type_commit(&spaced);
  MPIX_Recovery_protect(MPI_COMM_WORLD, 0, step, 1, MPI_INT);
  MPIX_Recovery_set_replicated(MPI_COMM_WORLD, 0);
  MPIX_Recovery_protect(MPI_COMM_WORLD, 1, state.cells, state.count, spaced);
  MPIX_Recovery_set_part(MPI_COMM_WORLD, 1, 3, sizes, state.lengths, state.starts,
                         MPI_ORDER_FORTRAN);
  MPI_Type_free(&spaced);
  if (number("OWN")) {
    MPIX_Recovery_protect_pointer(MPI_COMM_WORLD, 2, &state.own, &state.own_count, MPI_INT);
  }
  if (rank != 0 || !getenv("OUTPUT")) return;
  MPIX_Recovery_protect_file(MPI_COMM_WORLD, getenv("OUTPUT"));
  if (!state.output) state.output = fopen(getenv("OUTPUT"), "a");
}

static int simulate(void* unused) {
  (void)unused;
  int step = 0;
  MPI_Count version;
  cut_box();
  protect(&step);
  MPIX_Recovery_restore(MPI_COMM_WORLD, &version);
  if (version > 0) check_at(step);
  if (rank == 0) CHECK(printf("restored %d\n", step) > 0 && fflush(stdout) == 0);
  while (step < STEPS) {
    advance_to(++step);
    MPIX_Recovery_commit(MPI_COMM_WORLD);
    die_if_listed(step);
    if (step == number("PAUSE") && rank == 0) {
      CHECK(puts("waiting") >= 0 && fflush(stdout) == 0 && getchar() == '\n');
    }
    if (step == number("STOP")) return MPI_Finalize();
    if (step == number("CRASH") && MPIX_Recovery_flush(MPI_COMM_WORLD) == 0) raise(SIGKILL);
  }
  check_at(STEPS);
  return 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int is_finalized, spawned = getenv("_BULKHEAD_PARENT") != NULL;
  process = spawned ? -1 : number("BULKHEAD_RANK");
  MPIX_Recovery_run(simulate, NULL, MPI_INFO_NULL);
  MPI_Finalized(&is_finalized);
  return is_finalized ? 0 : MPI_Finalize();
}
