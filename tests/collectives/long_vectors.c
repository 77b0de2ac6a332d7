// Vectors that take several laps of a collective buffer's ring, at any alignment, in place or not.
// run: BULKHEAD_COLLECTIVE_SHARED_AFTER=1 -n 2
// run: BULKHEAD_COLLECTIVE_SHARED_AFTER=1 -n 3
// run: -n 5
// run: BULKHEAD_COLLECTIVE_ALGORITHMS=bcast=pipeline -n 4
// run: BULKHEAD_COLLECTIVE_ALGORITHMS=reduce=shared,allreduce=shared -n 3
// run: BULKHEAD_COLLECTIVE_ALGORITHMS=reduce=relay,allreduce=relay -n 6
#include "check.h"

enum { MOST = 2300000, ROUNDS = 24 };
enum Kind { BCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLTOALL, REDUCE_SCATTER, KINDS };
static int rank, size;

static int value(int owner, int index, int round) { return owner * 7919 + index * 3 + round; }

static int expected(enum Kind kind, int index, int count, int root, int round) {
  const int first = kind == REDUCE_SCATTER ? rank * count : 0;
  if (kind == BCAST) return value(root, index, round);
  if (kind == ALLGATHER) return value(index / count, index % count, round);
  if (kind == ALLTOALL) return value(index / count, rank * count + index % count, round);
  return 7919 * size * (size - 1) / 2 + size * value(0, first + index, round);
}

static void try_one(enum Kind kind, int total, int* in, int* out, int round) {
  const int count = kind >= ALLGATHER ? total / size : total;
  const int root = (int)(test_random() % size);
  const int in_place = test_random() % 3 == 0 && (kind != REDUCE || rank == root);
  const int given = kind >= ALLTOALL ? count * size : count;
  const int results = kind == ALLGATHER || kind == ALLTOALL ? count * size : count;
  int* source = kind == BCAST ? out : in_place ? out + (kind == ALLGATHER) * rank * count : in;
  for (int i = 0; i < given; i++) source[i] = value(rank, i, round);
  int* const beyond = out + (given > results ? given : results);
  *beyond = -1;

  const void* sent = in_place ? MPI_IN_PLACE : in;
  MPI_Comm world = MPI_COMM_WORLD;
  OK(kind == BCAST       ? MPI_Bcast(out, count, MPI_INT, root, world)
     : kind == REDUCE    ? MPI_Reduce(sent, out, count, MPI_INT, MPI_SUM, root, world)
     : kind == ALLREDUCE ? MPI_Allreduce(sent, out, count, MPI_INT, MPI_SUM, world)
     : kind == ALLGATHER ? MPI_Allgather(sent, count, MPI_INT, out, count, MPI_INT, world)
     : kind == ALLTOALL  ? MPI_Alltoall(sent, count, MPI_INT, out, count, MPI_INT, world)
                         : MPI_Reduce_scatter_block(sent, out, count, MPI_INT, MPI_SUM, world));
  CHECK_EQ(*beyond, -1);
  for (int i = 0; i < results && (kind != REDUCE || rank == root); i++) {
    CHECK_EQ(out[i], expected(kind, i, count, root, round));
  }
}

int main(void) {
  OK(MPI_Init(NULL, NULL));
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int* in = malloc((MOST + 64) * sizeof *in);
  int* out = malloc((MOST + 64) * sizeof *out);
  for (int round = 0; round < ROUNDS; round++) {
    for (int kind = 0; kind < KINDS; kind++) {
      const int total = round == 5 ? MOST : (int)(test_random() % (256 << test_random() % 11));
      const int offset = (int)(test_random() % 16 + rank);
      try_one((enum Kind)kind, total, in + offset, out + 2 * offset % 16, round);
    }
  }
  free(in);
  free(out);
  return MPI_Finalize();
}
