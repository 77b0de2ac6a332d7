/* Heat flow on a plate, made resilient with spare ranks and checkpoints.
 *
 * The resilience is in `resume` and `simulate`. The checksum at the end depends neither on the
 * number of ranks nor on who died.
 *
 *   mpicc -O2 heat.c -o heat
 *   mpiexec -n 8 --spares 2 --inject 'kill:rank=3,after=500ms' ./heat
 *
 * Options: --spares N (out of its own ranks, in place of mpiexec's), --side N, --steps N,
 * --copies N (of each rank's data, besides its own), --spawn N (replacements to start when no spare
 * is left), and --directory PATH for checkpoints on disk, from which a new job resumes.
 */
#include <inttypes.h>
#include <mpi-ext.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS_PER_COMMIT = 100 };

#define TRY(call)                         \
  do {                                    \
    const int code = (call);              \
    if (code != MPI_SUCCESS) return code; \
  } while (0)

static int spares = 0, side = 512, steps = 12000;

/* One rank's rows, with one more row on each side for its neighbours'. */
struct strip {
  int step;
  int first, rows, up, down;
  double *now, *next;
};

static struct strip make_strip(MPI_Comm comm) {
  int rank, ranks;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  const int busy = ranks < side ? ranks : side;
  struct strip strip = {.up = MPI_PROC_NULL, .down = MPI_PROC_NULL};
  if (rank < busy) {
    strip.first = rank * side / busy;
    strip.rows = (rank + 1) * side / busy - strip.first;
    if (rank > 0) strip.up = rank - 1;
    if (rank + 1 < busy) strip.down = rank + 1;
  }
  strip.now = calloc((size_t)(strip.rows + 2) * side, sizeof(double));
  strip.next = calloc((size_t)(strip.rows + 2) * side, sizeof(double));
  if (!strip.now || !strip.next) {
    fprintf(stderr, "heat: out of memory\n");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return strip;
}

/* A warm plate with hot squares. Its edges are held at zero. */
static void start(struct strip* strip) {
  strip->step = 0;
  for (int i = 0; i < strip->rows; ++i) {
    for (int j = 1; j < side - 1; ++j) {
      strip->now[(i + 1) * side + j] = ((strip->first + i) / 16 + j / 16) % 3 ? 20 : 100;
    }
  }
}

static int relax(MPI_Comm comm, const struct strip* strip, double* from, double* to) {
  const int last = strip->rows * side;
  TRY(MPI_Sendrecv(from + side, side, MPI_DOUBLE, strip->up, 0, from + last + side, side,
                   MPI_DOUBLE, strip->down, 0, comm, MPI_STATUS_IGNORE));
  TRY(MPI_Sendrecv(from + last, side, MPI_DOUBLE, strip->down, 0, from, side, MPI_DOUBLE, strip->up,
                   0, comm, MPI_STATUS_IGNORE));
  for (int row = side; row <= last; row += side) {
    for (int at = row + 1; at < row + side - 1; ++at) {
      to[at] = 0.2 * (from[at] + from[at - 1] + from[at + 1] + from[at - side] + from[at + side]);
    }
  }
  return MPI_SUCCESS;
}

/* An even number of steps, so that the result is in `now` again. */
static int advance(MPI_Comm comm, struct strip* strip) {
  do {
    TRY(relax(comm, strip, strip->now, strip->next));
    TRY(relax(comm, strip, strip->next, strip->now));
    strip->step += 2;
  } while (strip->step < steps && strip->step % STEPS_PER_COMMIT != 0);
  return MPI_SUCCESS;
}

static int print_checksum(MPI_Comm comm, const struct strip* strip) {
  uint64_t own = 0, sum;
  for (int at = 0; at < strip->rows * side; ++at) {
    uint64_t bits;
    memcpy(&bits, &strip->now[side + at], sizeof bits);
    own += (bits ^ bits >> 29) * (2 * ((uint64_t)strip->first * side + at) + 1);
  }
  TRY(MPI_Reduce(&own, &sum, 1, MPI_UINT64_T, MPI_SUM, 0, comm));
  if (strip->first == 0 && strip->rows > 0) printf("checksum %016" PRIx64 "\n", sum);
  fflush(stdout);
  return MPI_SUCCESS;
}

static int resume(MPI_Comm* comm, struct strip* strip) {
  MPI_Count version;
  TRY(MPIX_Recovery_restore(*comm, &version));
  if (version == 0) start(strip);
  if (version > 0 && strip->first == 0 && strip->rows > 0) {
    fprintf(stderr, "resuming from step %d\n", strip->step);
  }
  while (strip->step < steps) {
    TRY(advance(*comm, strip));
    TRY(MPIX_Recovery_commit(*comm));
  }
  TRY(print_checksum(*comm, strip));
  return MPIX_Recovery_end(comm);
}

static int simulate(MPI_Info options) {
  MPI_Comm comm;
  int is_replacement, code;
  TRY(MPIX_Recovery_begin(MPI_COMM_WORLD, spares, options, &comm, &is_replacement));
  if (comm == MPI_COMM_NULL) return MPI_SUCCESS; /* A spare that was never needed. */
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

  struct strip strip = make_strip(comm);
  TRY(MPIX_Recovery_protect(comm, 0, &strip.step, 1, MPI_INT));
  TRY(MPIX_Recovery_protect(comm, 1, strip.now + side, strip.rows * side, MPI_DOUBLE));
  /* With these two, any number of ranks can resume a checkpoint from disk. */
  const int sizes[] = {side, side}, subsizes[] = {strip.rows, side}, starts[] = {strip.first, 0};
  TRY(MPIX_Recovery_set_replicated(comm, 0));
  TRY(MPIX_Recovery_set_part(comm, 1, 2, sizes, subsizes, starts, MPI_ORDER_C));
  while ((code = resume(&comm, &strip)) == MPIX_ERR_PROC_FAILED || code == MPIX_ERR_REVOKED) {
    if ((code = MPIX_Recovery_repair(&comm)) != MPI_SUCCESS) break;
  }
  free(strip.now);
  free(strip.next);
  return code;
}

static int read_number(const char* text, int least, int most, int* number) {
  char* rest;
  const long value = strtol(text, &rest, 10);
  *number = (int)value;
  return rest != text && !*rest && value >= least && value <= most;
}

static int read_option(const char* name, const char* value, MPI_Info options) {
  if (strcmp(name, "--spares") == 0) return read_number(value, 0, 1 << 20, &spares);
  if (strcmp(name, "--side") == 0) return read_number(value, 3, 1 << 15, &side);
  if (strcmp(name, "--steps") == 0) return read_number(value, 2, 1 << 30, &steps);
  if (strcmp(name, "--spawn") == 0) return !MPI_Info_set(options, "recovery_spawn_limit", value);
  if (strcmp(name, "--copies") == 0) return !MPI_Info_set(options, "recovery_copies", value);
  return strcmp(name, "--directory") == 0 && !MPI_Info_set(options, "recovery_directory", value) &&
         !MPI_Info_set(options, "recovery_disk_interval", "10") &&
         !MPI_Info_set(options, "recovery_disk_signal", "USR1");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, usable = argc % 2;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Info options;
  MPI_Info_create(&options);
  MPI_Info_set(options, "recovery_copies", "2");
  MPI_Info_set(options, "recovery_death_after_end", "ignore"); /* The result is out by then. */
  for (int at = 1; at < argc && usable; at += 2)
    usable = read_option(argv[at], argv[at + 1], options);
  char name[64];
  snprintf(name, sizeof name, "heat %d %d", side, steps);
  MPI_Info_set(options, "recovery_name", name);

  const int code = usable ? simulate(options) : MPI_SUCCESS;
  if (!usable && rank == 0) {
    fprintf(stderr,
            "usage: heat [--spares N] [--side N] [--steps N] [--copies N] [--spawn N] [--directory "
            "PATH]\n");
  }
  if (code != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    fprintf(stderr, "heat: rank %d cannot go on: %s\n", rank, text);
  }
  MPI_Info_free(&options);
  MPI_Finalize();
  return !usable ? 2 : code != MPI_SUCCESS;
}
